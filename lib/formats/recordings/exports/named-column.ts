// The column of memory that the user has named, in a file that we know nothing else of.
import type { MemoryUnit, Recording } from '../../../contract/recording';
import { quote } from '../reader';
import type { Vocabulary } from './record';
import { wandb } from './wandb';

const INDEX_IN_NAME = /(?:gpu|cuda|device|rank)s?(?:[ ._]id)?[ ._:/-]{0,2}(\d{1,3})(?!\d)/i;
/** The first row that fits a name's words says its unit. MLflow spells its out, and means powers of 1000. */
const UNITS: [RegExp, MemoryUnit][] = [
  [/%|\b(?:pct|percent(?:age)?)\b/, 'percent'],
  [/\bkilobytes\b/, 'KB'],
  [/\bmegabytes\b/, 'MB'],
  [/\bgigabytes\b/, 'GB'],
  [/\bki? ?b\b/, 'KiB'],
  [/\bmi? ?b\b/, 'MiB'],
  [/\bgi? ?b\b/, 'GiB'],
  [/\bbytes\b/, 'bytes'],
];
const AS_DEVICE = "The column is taken as all that the card held. If it is PyTorch's figure, the card was fuller.";

/** `wanted` may have a `*` for each GPU's index. */
export function namedColumn(wanted: string, givenUnit: MemoryUnit | undefined): Vocabulary {
  const [before = '', ...after] = wanted.trim().split('*').map(escaped);
  const pattern = after.length === 0 ? before : `${before}(?<index>\\d{1,3})${after.join('\\*')}`;
  // A chart of W&B's puts the run's name first, and adds the highest of what it merged.
  const column = new RegExp(`^(?:(?<run>.+) - )?${pattern}(?:__MAX)?$`, 'i');
  return {
    format: 'named-column',
    meaningOf(name) {
      const groups = column.exec(name)?.groups;
      if (!groups) return null;
      const index = groups.index ?? INDEX_IN_NAME.exec(metricIn(name))?.[1];
      return { measure: 'memory', host: groups.run ?? null, index: index === undefined ? null : Number(index) };
    },
    describe(name) {
      const words = metricIn(name)
        .replace(/([a-z])([A-Z])/g, '$1 $2')
        .replaceAll('_', ' ')
        .toLowerCase();
      const known = wandb.meaningOf(name)?.measure;
      const unit = givenUnit ?? (known === 'share' ? 'percent' : UNITS.find(([sign]) => sign.test(words))?.[1]);
      const memory = known ? 'device' : kindIn(words);
      const isLoose = givenUnit === undefined && /\b[kmg]b\b/.test(words);
      const caveats = [
        ...(isLoose ? [`${quote(name)} was read as ${unit}; --memory-unit corrects that.`] : []),
        ...(memory === 'device' && !known && !/\b(?:used|usage)\b/.test(words) ? [AS_DEVICE] : []),
      ];
      return { unit, memory, caveats };
    },
  };
}

function kindIn(words: string): Recording['memory'] {
  if (/\b(?:reserved|cached)\b/.test(words)) return 'reserved';
  return /\b(?:alloc(?:ated)?|active)\b/.test(words) ? 'allocated' : 'device';
}

/** Without the name of the run, which may hold any word. */
function metricIn(name: string): string {
  return name.split(' - ').at(-1)!;
}

function escaped(text: string): string {
  return text.replace(/[\\^$.+?()[\]{}|]/g, '\\$&');
}
