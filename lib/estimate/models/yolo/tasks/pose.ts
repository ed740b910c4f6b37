import { linear } from '../../../graph/dense';
import { add, smoothActivation } from '../../../graph/elementwise';
import { bytesOf, sizeOf, type Graph, type Tensor } from '../../../graph/graph';
import { concat } from '../../../graph/layout';
import type { Unit } from '../../image-layers';
import type { Task } from '../anchor-free-head';
import { make } from '../losses/assigner';
import { matchedRows } from '../losses/terms';

export interface Keypoints {
  count: number;
  /** Two coordinates, and perhaps visibility. */
  values: number;
}

const COORDINATES = 2;
const FLOW = { steps: 6, widths: [COORDINATES, 64, 64, COORDINATES] };

export function pose({ count, values }: Keypoints): Task {
  return {
    extras: (branches) => [branches.predict('cv4', count * values, branches.width(count * values))],
    finish: () => ({ outputs: [], terms: (extras, matches) => [matchedKeypoints(extras, matches)] }),
  };
}

/** While it trains, YOLO26 also predicts each coordinate's spread, and learns the errors' density with a flow. */
export function poseWithSpread({ count, values }: Keypoints): Task {
  return {
    extras(branches) {
      const features = branches.features('cv4', branches.width(count * (values + COORDINATES)));
      const points = branches.predictFrom('cv4_kpts', features, count * values);
      if (!points.graph.isTraining) return [points];
      return [points, branches.predictFrom('cv4_sigma', features, count * COORDINATES)];
    },
    finish(_, [finest]) {
      const { graph } = finest!;
      const networks = ['s', 't'].flatMap((list) =>
        Array.from({ length: FLOW.steps }, (_, i) => flowNetwork(graph, `flow_model.${list}.${i}`)),
      );
      return {
        outputs: [],
        terms(extras, matches) {
          const rows = matchedKeypoints(extras, matches);
          if (!graph.isTraining) return [rows];
          // Only the visible keypoints pass through the flow. All are taken to be.
          const errors = graph.run({
            inputs: [rows],
            outputs: [graph.result([matches * count, COORDINATES], 'float', [rows])],
          });
          return [networks.reduce((x, network) => add(x, network(x)), errors)];
        },
      };
    },
  };
}

/** Every cell's keypoints are decoded in a copy, and get a target, before the matched ones are picked. */
function matchedKeypoints(extras: Tensor[], matches: number): Tensor {
  const { graph, shape } = extras[0]!;
  const joined = extras.length > 1 ? concat(extras, 2) : extras[0]!;
  const output = graph.result(joined.shape, joined.dtype, [joined]);
  const decoded = graph.run({ inputs: [joined], outputs: [output], backwardScratchBytes: bytesOf(joined) });
  const targets = make(graph, shape, 'float');
  const rows = matchedRows(decoded, matches);
  graph.hold(targets);
  return add(rows, make(graph, [matches, sizeOf(rows, 1)], 'float'));
}

/** Its weights belong to the head, though only the loss runs it. */
function flowNetwork(graph: Graph, name: string): Unit {
  const layers = FLOW.widths.slice(1).map((width, i) =>
    graph.module(`${name}.${2 * i}`, (): Unit => {
      const [weight, bias] = [graph.parameter([width, FLOW.widths[i]!]), graph.parameter([width])];
      return (x) => add(linear(x, width, { weight, bias: false }), bias, { inPlace: true });
    }),
  );
  return (x) => layers.reduce((y, layer, i) => layer(i === 0 ? y : smoothActivation(y)), x);
}
