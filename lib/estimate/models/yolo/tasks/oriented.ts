import type { Task } from '../anchor-free-head';
import { matchedRows } from '../losses/terms';

/** Boxes with an angle. */
export function orientedBoxes(angles: number): Task {
  return {
    isRotated: true,
    extras: (branches) => [branches.predict('cv4', angles, branches.width(angles))],
    finish: () => ({ outputs: [], terms: (extras, matches) => extras.map((x) => matchedRows(x, matches)) }),
  };
}
