import { expectTheLeak, peaksOf, replayed, START } from './texts';
import { GPUSTAT_QUERIES, gpustatText, jsonLines } from './tracker-texts';

const coloured = (end: string) =>
  gpustatText().replace(/\[\d\]|\d+(?= \/| MB| %)|Tesla T4/g, (part) => `\x1b[33m${part}${end}`);

test.each([
  ['as it is printed', gpustatText()],
  ["with an old version's apostrophe", gpustatText(" 61'C,  97 %")],
  ['with a degree sign in Latin-1', Buffer.from(gpustatText(), 'latin1')],
  ['with the fan', gpustatText(' 61°C,  30 %,  97 %')],
  ['with a fan that is unknown', gpustatText(' 61°C,  ?? %,  97 %')],
  ['with power', gpustatText(' 61°C,  97 %,   66 /  70 W')],
  ['with everything', gpustatText(' 61°C,  30 %,  97 % (E:   0 %  D:   5 %),   66 /  70 W', ' | ann:python/42(2990M)')],
  [
    'with whole commands',
    gpustatText(undefined, ' | ann(2990M)\n └─     42 ( 100%,  3.1GB): python a.py --until 23:59:59'),
  ],
  ['with no processes', gpustatText(undefined, '')],
  ['with no names', gpustatText().replaceAll('Tesla T4 |', '')],
  ['with `date` for a header', gpustatText().replace(/^\S+ {2}(.*) {2}535.*/gm, '$1')],
  ['copied from a web page', gpustatText().replaceAll(' ', '\u00a0')],
  ['in colour', coloured('\x1b(B\x1b[m')],
  ['in colour under tmux', coloured('\x1b[m\x0f')],
  ['redrawn by -i', `\x1b[?1049h${gpustatText().replace(/^ip/gm, '\x1b[J\x1b[1;1Hip').replaceAll('\n', '\x1b[K\r\n')}`],
])('text %s', async (_, content) => {
  const recording = await replayed(content);
  expectTheLeak(recording);
  expect(recording).toMatchObject({ format: 'gpustat', startTime: START });
  expect(recording.devices[0].meanUtilizationPercent).toBe(97);
});

test.each([
  ['as it is printed', jsonLines(GPUSTAT_QUERIES, 4)],
  ['a line each', jsonLines(GPUSTAT_QUERIES)],
  ['in one list', JSON.stringify(GPUSTAT_QUERIES)],
  ['in an indented list', JSON.stringify(GPUSTAT_QUERIES, null, 2)],
  ['with commas and dates between', jsonLines(GPUSTAT_QUERIES, 4).replace(/^}$/gm, '},\nSat Mar  9')],
])('JSON %s', async (_, content) => {
  const recording = await replayed(content);
  expectTheLeak(recording);
  expect(recording).toMatchObject({ format: 'gpustat-json', startTime: START, devices: [{ name: 'Tesla T4' }, {}] });
});

test('a torn JSON value is skipped with a note, and spoils no other', async () => {
  const text = jsonLines(GPUSTAT_QUERIES, 4);
  const recording = await replayed(`${text.slice(0, 300)}\n${text}`);
  expectTheLeak(recording);
  expect(recording.notes).toContain('Skipped 1 cut or damaged reading.');
});

test('?? is not 0', async () => {
  const { devices } = await replayed(
    gpustatText(' ??°C,  30 %,  ?? %').replace(/ *\d+ \/ \d+ MB/g, '    ?? /    ?? MB'),
  );
  expect(devices[0]).toMatchObject({ peakUsedBytes: null, meanUtilizationPercent: null });
});

test("two machines' GPUs are kept apart", async () => {
  const other = gpustatText(undefined, '', 'spare')
    .replace(/\d+ \//g, '500 /')
    .split('\n');
  const text = gpustatText()
    .split('\n')
    .flatMap((line, i) => (i % 3 === 2 ? [line, ...other.slice(i - 2, i + 1)] : line));
  const recording = await replayed(text.join('\n'));
  expect(peaksOf(recording)).toEqual([3000, 15_600, 500, 500]);
  expect(recording).toMatchObject({ endsAt: 1800, devices: [{}, { trend: 'creep' }, { host: 'spare', index: 0 }, {}] });
});
