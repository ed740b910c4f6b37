// What the schemas of stored and foreign data share. A kill or an editor may have damaged any of it.
import * as v from 'valibot';

export const TEXT = v.string();
export const FLAG = v.boolean();
export const AMOUNT = v.pipe(v.number(), v.minValue(0), v.maxValue(Number.MAX_SAFE_INTEGER));
export const COUNT = v.pipe(v.number(), v.minValue(0), v.safeInteger());
export const POSITIVE_COUNT = v.pipe(v.number(), v.minValue(1), v.safeInteger());

/** valibot's own objects may be arrays. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The first thing that is wrong, and where: `place` is like `.steps[3].reads`. */
export function firstIssue(
  schema: v.GenericSchema,
  value: unknown,
): (v.BaseIssue<unknown> & { place: string }) | undefined {
  const issue = v.safeParse(schema, value, { abortEarly: true }).issues?.[0];
  const steps = issue?.path?.map(({ key }) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`));
  return issue && { ...issue, place: steps?.join('') ?? '' };
}

/** Null for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
