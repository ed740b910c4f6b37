import type { Phase } from '../../contract/diagnosis';
import type { Remedy } from '../../contract/remedy';

export type MessageKind =
  /** The GPU refused an allocation. */
  | 'device'
  /** It says itself that the model is too large, or that one allocation is. */
  | 'too-large'
  | 'oversized'
  /** It says itself that a limit set by the user was met. */
  | 'capped'
  /** It says itself that others hold the card. */
  | 'crowded'
  | 'pinned'
  | 'shared'
  | 'host'
  /** Signals, which suggest host RAM and shared memory but do not prove them. */
  | 'killed'
  | 'bus-error'
  /** The words alone, perhaps in prose. */
  | 'mention'
  /** A scheduler or the user ended the job. */
  | 'stopped'
  | 'error'
  /** An error that speaks of memory, and is known to mean something else. */
  | 'look-alike'
  /** An error that speaks of memory, and is not known. */
  | 'unclear'
  /** An error of a CUDA library that has many causes, a full card among them. */
  | 'ambiguous'
  /** An error that often only follows from another. */
  | 'aftermath'
  /** A shortage that the program gets past by itself. */
  | 'harmless'
  /** The same, and it takes back the failures just above it. */
  | 'retry'
  /** The program has started or finished its work. */
  | 'success'
  /** Advice that is printed in healthy runs too. */
  | 'remark'
  /** Figures that are printed apart from the failure. */
  | 'context';

/** What a message gives, in bytes. The names are those of the patterns' groups. */
export interface Sizes {
  requested?: number;
  total?: number;
  free?: number;
  allocated?: number;
  reserved?: number;
  /** Reserved and not allocated. */
  slack?: number;
  /** The same, as PyTorch up to 1.3 names it. */
  cached?: number;
  /** A limit that the user set for the process. */
  allowed?: number;
  /** All that the process holds, as the driver counts it. */
  own?: number;
  /** What the only process on PyTorch's list holds, if the list does not call it this one. */
  sole?: number;
  /** The size of the framework's own pool. */
  pool?: number;
  /** The process's, beside `allocated`, inside `pool`. */
  other?: number;
  /** Taken on the whole card, by whoever. */
  used?: number;
  /** The most that one allocation may have. */
  largest?: number;
}

/** Every repetition in a pattern is bounded, so that no text takes long. */
export interface MessageFormat {
  id: string;
  kind: MessageKind;
  /** A string is a `squeezedPattern`, which survives wraps. A RegExp is tried on each line. */
  sign: string | RegExp;
  /** Looked for after the sign, each by itself, since messages get cut and versions differ. */
  details?: readonly string[];
  /** Messages of one family describe the same failure, and fill in each other's figures. */
  family?: 'pytorch' | 'tensorflow';
  /** The framework asks again for less and less, so the first of these messages has the real request. */
  backsOff?: boolean;
  /** The program tries another way, so its later success takes this back. */
  isRetried?: boolean;
  /** It may only follow from a shortage, so any other message of one comes before it. */
  isSecondary?: boolean;
  /** The program has tried every smaller batch already. */
  isBatchExhausted?: boolean;
  /** Where it is printed in only one. */
  phase?: Phase;
  /** What it means, in place of the summary for its kind. */
  says?: string;
  /** Whether that is the only thing that it can mean. */
  isCertain?: boolean;
  /** The settings that it names, or that are its known cure. They come first. */
  remedies?: readonly Remedy[];
  /** The name of the program that prints it. */
  program?: string;
}
