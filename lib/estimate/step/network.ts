import { outOfRange } from '../../contract/misuse';
import { elementsOf, Graph, type Tensor } from '../graph/graph';
import { ALL_LINEAR, FROM_ROOT, isNamedBy, isWithin } from '../graph/modules';
import type { Model } from '../models/model';
import type { Settings } from '../settings';

/** A model and its loss, built for one job. */
export interface Network {
  graph: Graph;
  /** The outputs, then the loss. */
  results: Tensor[];
}

export function buildNetwork(model: Model, settings: Settings, isTraining = true): Network {
  const graph = new Graph(settings, isTraining);
  const pass = model.forward(graph);
  const results = [...pass.outputs, pass.loss()];
  checkModuleNames(graph);
  const frozen = settings.frozen.map((name) => (isAmbiguous(name, graph) ? `${FROM_ROOT}${name}` : name));
  return String(frozen) === String(settings.frozen)
    ? { graph, results }
    : buildNetwork(model, { ...settings, frozen }, isTraining);
}

/** A ResNet's `conv1` is its stem, though each block has one too. */
function isAmbiguous(name: string, { parameters }: Graph): boolean {
  const matches = parameters.filter(({ path }) => isWithin(path, name));
  return new Set(matches.map(({ path }) => isWithin(path, `${FROM_ROOT}${name}`))).size > 1;
}

/** A name that matches nothing is a slip, and the job that was meant may need far more or less. */
function checkModuleNames({ settings: { lora, frozen }, projections, parameters, blockPaths }: Graph): void {
  const isLayer = (target: string): boolean =>
    target === ALL_LINEAR || projections.some((path) => isNamedBy(path, target));
  const stranger = lora?.targets.find((target) => !isLayer(target));
  if (stranger !== undefined) {
    const known = new Set(projections.map((path) => path.split('.').at(-1)));
    throw outOfRange('lora.targets', `among ${[...known, ALL_LINEAR].join(', ')}`, stranger);
  }
  for (const [option, names] of Object.entries({ frozen, 'lora.alsoTrain': lora?.alsoTrain ?? [] })) {
    const unknown = names.find(
      (name) => !blockPaths.includes(name) && !parameters.some(({ path }) => isWithin(path, name)),
    );
    if (unknown === undefined) continue;
    const known = [...new Set(parameters.map(({ path }) => path.replace(/(\.\d+)\..*/, '$1')))].filter(Boolean);
    const examples = known.length > 6 ? [...known.slice(0, 3), ...known.slice(-3)] : known;
    throw outOfRange(
      option,
      known.length > 0 ? `paths of modules, such as ${examples.join(', ')}` : 'empty, as this model names no modules',
      unknown,
    );
  }
  if (frozen.length > 0 && !parameters.some(({ needsGradient }) => needsGradient)) {
    throw outOfRange('frozen', 'less than the whole model', frozen.join(', '));
  }
}

export function countElements(parameters: readonly Tensor[]): number {
  return parameters.reduce((count, { shape }) => count + elementsOf(shape), 0);
}
