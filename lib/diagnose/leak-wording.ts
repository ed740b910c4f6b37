// The probe's facts in words, and the edit that cures each kind of leak.
import type { HeldMemory, Leak, LeakKind, SourceLine } from '../contract/leak';
import { printable } from '../contract/printable';
import type { Remedy } from '../contract/remedy';
import { formatBytes, KiB, MiB } from '../contract/units';
import type { LeakFacts } from '../formats/probe';

interface Wording {
  /** What the holder does. */
  habit: string;
  remedy: Remedy;
}

const PERSISTENT_EPOCHS = 2;
/** What these keep is meant, and they may have a size at which they stop. */
const MAY_BE_BUFFERS: readonly LeakKind[] = ['list', 'mapping', 'concatenation', 'metric', 'memo'];

const wording = (habit: string, id: string, text: string): Wording => ({ habit, remedy: { id, text } });

const BY_KIND: Readonly<Record<LeakKind, Wording>> = {
  graph: wording("keeps each step's autograd graph", 'detach', 'Add `.item()` or `.detach()`.'),
  list: wording(
    'keeps growing from epoch to epoch',
    'bound-container',
    'Keep only the figures that you need, empty it each epoch, or make it a `deque(maxlen=...)`.',
  ),
  mapping: wording(
    'keeps gaining keys from epoch to epoch',
    'bound-cache',
    'Drop its old entries, or use keys that come back.',
  ),
  concatenation: wording(
    'is joined to ever more data',
    'reset-tensor',
    'Start it afresh each epoch, or keep a running sum in its place.',
  ),
  links: wording('links each object to the one before', 'cut-link', 'Set the link to None once it has been used.'),
  metric: wording("keeps each batch's input", 'reset-metric', "Call the metric's `reset()` at the end of each epoch."),
  memo: wording(
    'remembers each call',
    'bound-memo',
    'Give its `lru_cache` a small `maxsize`, or remove it: a tensor is a new key each time.',
  ),
  hooks: wording(
    'gains a hook each time, with all that the hook refers to',
    'remove-hook',
    'Register the hook once, before the loop, or keep its handle and call `handle.remove()`.',
  ),
  exceptions: wording(
    'keeps exceptions, with the variables of every frame that they passed through',
    'keep-error-text',
    'Keep `str(error)` in place of the error.',
  ),
  context: wording(
    'is never freed, because the tensor and its `ctx` hold each other',
    'save-for-backward',
    'Store it with `ctx.save_for_backward(...)`, and not as an attribute of `ctx`.',
  ),
  cycle: wording(
    'is in a reference cycle, which only the garbage collector frees',
    'break-cycle',
    'Break the cycle, with `weakref` or by setting the attribute to None; or call `gc.collect()` every few steps.',
  ),
  unreachable: wording(
    'stays alive after its step, though none of your variables leads to it',
    'collect-garbage',
    'Try `gc.collect()` every few steps. If that does not free it, a library that you pass it to keeps it.',
  ),
  native: wording(
    'grows outside every tensor that Python can reach',
    'steady-shapes',
    'If shapes vary, pad inputs to a few sizes: native libraries keep a plan for each. Otherwise suspect an extension.',
  ),
};

const NO_GRAD: Remedy = {
  id: 'no-grad',
  text: 'If that code only evaluates, run it under `torch.no_grad()`.',
};
const DETACH_TOO: Remedy = {
  id: 'detach',
  text: 'Add `.detach()` to what you do keep, or make it under `torch.no_grad()`: its autograd graph is kept too.',
};
const CLONE: Remedy = {
  id: 'copy-view',
  text: 'Add `.clone()`, or `.copy()` for NumPy: a slice keeps the whole tensor that it was cut from.',
};
const TO_HOST: Remedy = { id: 'move-to-host', text: 'If you need all of it, move it off the GPU with `.cpu()`.' };

export function describeLeak(facts: LeakFacts): Leak {
  const { memory, kind, holder, keptAt, madeAt, growthBytes, keptBytes, holdsGraph } = facts;
  const isPersistent = facts.epochs >= PERSISTENT_EPOCHS && !facts.isBounded;
  const mayBeBuffer = !isPersistent && !keepsGraphs(facts) && MAY_BE_BUFFERS.includes(kind);
  // A native cache has a size that we cannot see.
  const mayLevelOff = mayBeBuffer || kind === 'native';
  const remedies = remediesOf(facts).map((remedy) => ({ ...remedy }));
  const [rate, subject] = [growthBytes > 0 && `${formatRate(growthBytes)} a ${facts.per}`, subjectOf(facts)];
  const maker = keptAt && madeAt && placeOf(madeAt) !== placeOf(keptAt) && `It is made at ${placeOf(madeAt)}.`;
  const sentences = mayBeBuffer
    ? [
        `${subject} is growing${rate ? ` by ${rate}` : ''}, and may be a buffer that is still filling.`,
        maker,
        `If it is not meant to grow: ${remedies[0]!.text}`,
      ]
    : [`${subject} ${habitOf(facts)}${rate ? `, ${rate}` : ''}.`, maker, remedies[0]!.text];
  const message = sentences.filter(Boolean).join(' ');
  const growthBytesPerStep = growthBytes || null;
  return {
    memory,
    kind,
    holder,
    keptAt,
    madeAt,
    growthBytesPerStep,
    keptBytes,
    holdsGraph,
    mayLevelOff,
    message,
    remedies,
  };
}

export function memoryName(memory: Leak['memory']): string {
  return memory === 'gpu' ? 'GPU memory' : 'RAM';
}

export function clearedLeakMessage(leak: Leak): string {
  return `${subjectOf({ ...leak, alike: 0 })} has levelled off or been emptied.`;
}

export function describeHolder({ holder, bytes, memory, holdsGraph, frameAt }: HeldMemory): string {
  const where = frameAt ? `, as named at ${placeOf(frameAt)}` : '';
  const amount = `${formatBytes(bytes)} of ${memoryName(memory)}`;
  return `${quoted(holder)}${where}: ${amount}${holdsGraph ? ', with its autograd graph' : ''}`;
}

/** A list of losses is cured as a sum of them is. A list of outputs is not: detached, they are still kept. */
function keepsGraphs(facts: LeakFacts): boolean {
  return facts.kind === 'graph' || (canDetach(facts) && !facts.outweighsGraph);
}

function canDetach({ kind, holdsGraph }: LeakFacts): boolean {
  return holdsGraph && MAY_BE_BUFFERS.includes(kind) && kind !== 'memo';
}

function habitOf(facts: LeakFacts): string {
  return BY_KIND[keepsGraphs(facts) ? 'graph' : facts.kind].habit;
}

function remediesOf(facts: LeakFacts): Remedy[] {
  const { kind, memory, holdsActivations, holdsViews } = facts;
  const isGraph = keepsGraphs(facts);
  const isCollection = ['list', 'mapping', 'concatenation'].includes(kind);
  const remedies = [
    isGraph && BY_KIND.graph.remedy,
    isGraph && holdsActivations && NO_GRAD,
    holdsViews && isCollection && CLONE,
    kind !== 'graph' && BY_KIND[kind].remedy,
    !isGraph && canDetach(facts) && DETACH_TOO,
    isCollection && memory === 'gpu' && TO_HOST,
  ];
  return remedies.filter((remedy) => remedy !== false);
}

function subjectOf(leak: Pick<LeakFacts, 'memory' | 'kind' | 'holder' | 'keptAt' | 'madeAt' | 'alike'>): string {
  const { memory, kind, holder, keptAt, madeAt, alike } = leak;
  if (kind === 'native') return memory === 'gpu' ? "PyTorch's GPU memory" : "The job's RAM";
  const notes = [
    keptAt ? placeOf(keptAt) : madeAt && `made at ${placeOf(madeAt)}`,
    alike > 0 && `with ${alike} more like it`,
  ].filter(Boolean);
  return `${holder === null ? 'A tensor' : quoted(holder)}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}`;
}

function placeOf({ file, line }: SourceLine): string {
  return `${printable(file.split(/[\\/]/).at(-1)!)}:${line}`;
}

function quoted(name: string): string {
  return `\`${printable(name)}\``;
}

function formatRate(bytes: number): string {
  return bytes < MiB / 10 ? `${(bytes / KiB).toFixed(bytes < 10 * KiB ? 1 : 0)} KiB` : formatBytes(bytes);
}
