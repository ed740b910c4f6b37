import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isRecord } from '../../../lib/contract/schemas';
import { refusal, replayed } from './texts';

const TEXT = readFileSync(join(__dirname, '../fixtures/recording-v1.jsonl'), 'utf8');
const LINES: object[] = TEXT.trim()
  .split('\n')
  .map((line) => JSON.parse(line));

const byKey = (_key: string, value: unknown) =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
const sorted = (lines: object[], indent = 0) => lines.map((line) => JSON.stringify(line, byKey, indent)).join('\n');

test.each([
  ['jq -cS', sorted(LINES)],
  ['jq -S', sorted(LINES, 2)],
  ['jq -sS', JSON.stringify(LINES, byKey, 2)],
  [
    'sorting, with much before the type and another version',
    sorted([{ ...LINES[0], a: { version: 7, text: 'x'.repeat(9000) } }, ...LINES.slice(1)]),
  ],
])('a recording of ours replays the same after %s', async (_, text) => {
  expect(await replayed(text)).toEqual(await replayed(TEXT));
});

test('its version is still checked, and a part without its header still named', async () => {
  await expect(replayed(sorted([{ ...LINES[0], version: 2 }]))).rejects.toMatchObject(refusal(/version 2/));
  await expect(replayed(sorted(LINES.slice(1)))).rejects.toMatchObject(refusal(/without its first line/));
});
