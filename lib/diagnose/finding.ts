import type { Cause } from '../contract/diagnosis';
import type { Leak } from '../contract/leak';

export interface Finding {
  cause: Cause;
  isCertain: boolean;
  summary: string;
  /** Indices of lines that show it, besides the failure's own. */
  proof?: number[];
  /** What other processes hold, where that alone stood between the request and success. */
  foreignBytes?: number;
  /** What the job's own process holds outside PyTorch, where that is much of the card. */
  outsideBytes?: number;
  /** For creep: how many epochs the job lasted. */
  lifetimeEpochs?: number;
  /** Those that the probe named, and that account for it. */
  leaks?: Leak[];
}

export const COLLECT = "Collect the whole log, and nvidia-smi's output from just before the failure.";

export function certain(cause: Cause, summary: string): Finding {
  return { cause, isCertain: true, summary };
}

export function likely(cause: Cause, summary: string): Finding {
  return { cause, isCertain: false, summary };
}
