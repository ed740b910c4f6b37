// What the schemas of both kinds of trace are made of.
/* eslint-disable @typescript-eslint/explicit-module-boundary-types -- the formats' types are inferred from these */
import * as v from 'valibot';
import { firstIssue, isRecord } from '../../../contract/schemas';

const MOST_ENTRIES = 1_000_000;
const LONGEST_TEXT = 100_000;

export const fields = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.pipe(v.custom(isRecord), v.object(entries));

/** A list that is too long is refused before its entries are looked at. */
export function listOf<Item extends v.GenericSchema>(item: Item, most = MOST_ENTRIES) {
  // Only the verdict is used, and keeping valibot's copy of each entry would double a large trace's memory.
  const list = v.array(
    v.pipe(
      item,
      v.transform((): v.InferOutput<Item> => null),
    ),
  );
  const tooLong = v.never(({ input }) => `has ${(input as []).length} entries, over the limit of ${most}`);
  return v.lazy((input) => (Array.isArray(input) && input.length > most ? tooLong : list));
}

export const TEXT = v.pipe(v.string(), v.maxLength(LONGEST_TEXT));
export const VERSION_TEXT = v.pipe(v.string(), v.regex(/^\d+\.\d[\w.+-]{0,100}$/));

export function damageBy(schema: v.GenericSchema, trace: unknown): string | null {
  const issue = firstIssue(schema, trace);
  if (!issue) return null;
  const fault = issue.type === 'never' ? issue.message : `is ${issue.input === undefined ? 'missing' : 'damaged'}`;
  return `${issue.place.slice(1)} ${fault}`;
}
