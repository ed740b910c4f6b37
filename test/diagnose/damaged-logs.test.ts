// Our own fixtures, cut, spliced and scrambled.
import fc from 'fast-check';
import { createDiagnoser, diagnose, type DiagnoseOptions } from '../../lib/core';
import { LIBRARY_EXAMPLES, PROGRAM_EXAMPLES } from './examples';
import { ADVICE_CASES, CASES, steps, yoloRows } from './logs';

const RUNS = { seed: 12, numRuns: 200 };
const anyLog = fc.constantFrom(
  // Not the one with a banner, whose plan is slow to repeat.
  ...CASES.filter(({ file }) => !file.includes('reference-2')).map(({ log }) => log),
  ...ADVICE_CASES.map(({ log }) => log),
  ...Object.values({ ...PROGRAM_EXAMPLES, ...LIBRARY_EXAMPLES }).map(([text]) => `${text}\n`),
  steps(8),
  yoloRows(Array.from({ length: 12 }, (_, epoch) => 9 + epoch / 4)),
);
const anyEnd = fc.constantFrom<DiagnoseOptions>({}, { exitCode: 0 }, { exitCode: 1 }, { exitSignal: 'SIGTERM' });
const cut = fc.tuple(anyLog, fc.nat(), fc.nat()).map(([log, start, length]) => {
  const from = start % log.length;
  return log.slice(from, from + 1 + (length % log.length));
});
const joined = (part: fc.Arbitrary<string>) =>
  fc.array(part, { minLength: 2, maxLength: 6 }).map((parts) => parts.join(''));
const scrambled = (separator: string) =>
  joined(anyLog)
    .map((log) => log.split(separator))
    .chain((parts) => fc.shuffledSubarray(parts, { minLength: Math.ceil(parts.length / 2) }))
    .map((parts) => parts.join(separator));
const renumbered = fc
  .tuple(joined(anyLog), fc.array(fc.constantFrom('0', '1', '7', '', '.', ',', '9'.repeat(400)), { minLength: 1 }))
  .map(([log, numbers]) => log.replace(/\d+/g, (_, at: number) => numbers[at % numbers.length]!));

test.each([
  ['cut', cut],
  ['spliced', joined(fc.oneof(cut, anyLog))],
  ['scrambled by line', scrambled('\n')],
  ['scrambled by word', scrambled(' ')],
  ['given other numbers', renumbered],
])('a log that was %s gets a well-formed answer, however it is streamed', (_, damaged) => {
  const property = fc.property(damaged, anyEnd, fc.nat(), (log, options, at) => {
    const result = diagnose(log, options);
    expect(JSON.parse(JSON.stringify(result))).toEqual(result);
    expect([result.summary, ...result.remedies.map(({ text }) => text)].join()).not.toMatch(/NaN|undefined|Infinity/);
    expect(new Set(result.remedies.map(({ id }) => id)).size).toBe(result.remedies.length);
    for (const { line } of result.evidence) expect(line).toBeLessThanOrEqual(log.split('\n').length);

    const [diagnoser, middle] = [createDiagnoser(options), at % (log.length + 1)];
    diagnoser.push(log.slice(0, middle));
    diagnoser.push(log.slice(middle));
    expect(diagnoser.end()).toEqual(result);
  });
  fc.assert(property, RUNS);
});

test('a scrap that is repeated without end gets an answer', () => {
  const property = fc.property(cut, fc.integer({ min: 1, max: 40 }), (scrap, length) => {
    expect(diagnose(scrap.slice(0, length).repeat(20_000 / length)).summary).not.toBe('');
  });
  fc.assert(property, { ...RUNS, numRuns: 40 });
});
