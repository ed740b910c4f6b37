// Turns a trainer's own arguments, from its banner or its command line, into a job.
import { defined } from '../contract/defined';
import type { Job } from '../contract/job';
import { PROFILES, type Trainer } from '../trainers';
import type { Pair, Read } from '../trainers/shared/arguments';

/**
 * Names may be spelt as on a command line (`--batch-size`), and a flag without a value has `'true'`. The last of a name
 * counts. What is absent or unreadable is left out; the model is not looked up, and no range is checked.
 */
export function jobFromArguments(trainer: Trainer, pairs: Iterable<Pair>): Partial<Job> {
  const own = PROFILES[trainer].arguments;
  const aliases = new Map(Object.entries(own?.aliases ?? {}));
  const values = new Map<string, string>();
  for (const [spelling, value] of pairs) {
    const name = spelling.replace(/^-+/, '').replaceAll('-', '_');
    values.set(aliases.get(name) ?? name, value.trim().replace(/^['"]|['"]$/g, ''));
  }
  const read: Read = (...names) => names.map((name) => values.get(name)).find((value) => value && value !== 'None');
  return defined({ trainer, ...own?.job(read) });
}
