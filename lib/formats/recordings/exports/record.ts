// What the rows of a CSV and the objects of JSON are both made into, and what a name in one can mean.
import type { MemoryUnit, Recording, RecordingFormat } from '../../../contract/recording';

export const LONGEST_NAME = 512;

export interface Row {
  names: readonly string[];
  cells: readonly string[];
  /** False where the separator allows a decimal comma. */
  hasDecimalPoint: boolean;
}

export type Measure = 'memory' | 'share' | 'utilization' | 'temperature' | 'power' | 'clock';

export interface Meaning {
  measure: Measure;
  /** The tracked run or the machine, where the name has one. */
  host: string | null;
  index: number | null;
}

/** Which names hold readings, and of what. */
export interface Vocabulary {
  format: RecordingFormat;
  /** Null for a name that holds none. */
  meaningOf(name: string): Meaning | null;
  describe(nameOfMemory: string): Description;
}

export interface Description {
  unit: MemoryUnit | undefined;
  memory: Recording['memory'];
  /** Sentences to be said with the result. */
  caveats: string[];
}
