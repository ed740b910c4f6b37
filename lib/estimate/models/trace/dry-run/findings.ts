// Words what a dry run says its figures may have wrong.
import type { Run } from './format';

/** Each follows "Not counted:". */
const CAVEATS = new Map<string, (place: string) => string>([
  ['no-validation', () => 'validation, of which the dry run saw none after a step'],
  ['uneven', () => 'a larger batch later in the data, since its batches differ in size'],
  ['steered', (place) => `sizes that depend on values, since zeros may have steered the script at ${place}`],
  ['growing', () => 'further growth, since memory still rose at the last step of the dry run'],
  ['one-step', () => 'a second step, which the script ended before'],
  ['idle-optimizer', () => 'the state of an optimizer that never stepped in the dry run'],
  ['short-batch', () => 'a full batch, since the data set is smaller than one'],
  ['sparse', () => 'sparse tensors'],
  ['compiled', () => 'what torch.compile changes'],
  ['bucket-views', () => 'the copy of the gradients that gradient_as_bucket_view saves'],
]);
const NOTES = new Map([
  ['flash-attn', "PyTorch's own fused attention stands in for flash-attn."],
  ['paged', "The optimizer's paged state is not counted, as it gives way to the job."],
]);

export function caveatsIn(runs: readonly Run[]): string[] {
  return findingsOf(runs).flatMap(([kind, place]) => (NOTES.has(kind) ? [] : (CAVEATS.get(kind)?.(place) ?? kind)));
}

export function notesIn(runs: readonly Run[]): string[] {
  return findingsOf(runs).flatMap(([kind]) => NOTES.get(kind) ?? []);
}

function findingsOf(runs: readonly Run[]): [kind: string, place: string][] {
  return [...new Map(runs.flatMap(({ findings }) => Object.entries(findings)))];
}
