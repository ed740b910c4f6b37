// Simulated readings, laid out as nvidia-smi and trainers print them.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { readRecording, type Recording, type RecordingOptions } from '../../../lib';
import { MiB } from '../../../lib/contract/units';
import { scratchFolder } from '../../support/scratch';

export const START = Date.UTC(2024, 2, 9, 23, 50);
export const HEADER = 'timestamp, index, memory.used [MiB], memory.total [MiB], utilization.gpu [%]';
export const upTo = (count: number) => Array.from({ length: count }, (_, i) => i);

/** Two GPUs every 30 s for half an hour, over midnight. The second leaks 20 MiB a minute. */
export const READINGS = upTo(61).flatMap((i) =>
  [3000, 15_000 + 10 * i].map((used, index) => ({ time: new Date(START + 30_000 * i), index, used })),
);

export const smiTime = (time: Date) => time.toISOString().slice(0, 23).replace('T', ' ').replaceAll('-', '/');

export const csvRows = (timeOf = smiTime) =>
  READINGS.map(({ time, index, used }) => `${timeOf(time)}, ${index}, ${used} MiB, 16000 MiB, 97 %`);

export const CSV = `${[HEADER, ...csvRows()].join('\n')}\n`;

export function tables() {
  const rule = '+-----------------------------------------+----------------------+----------------------+';
  return READINGS.flatMap(({ time, index, used }) => [
    ...(index > 0
      ? []
      : [
          time.toUTCString().replace(/(\w+), (\d+) (\w+) (\d+) (\S+) GMT/, '$1 $3 $2 $5 $4'),
          '| NVIDIA-SMI 535.104.05             Driver Version: 535.104.05   CUDA Version: 12.2     |',
        ]),
    `|   ${index}  Tesla T4                       On  | 00000000:00:0${index}.0 Off |                    0 |`,
    `| N/A   61C    P0              66W /  70W |  ${used}MiB / 16000MiB |     97%      Default |`,
    rule,
  ]).join('\n');
}

export function dmon(seconds: number, row: (second: number) => { sm: number; temperature?: number; tviol?: number }) {
  const header =
    '# gpu   pwr gtemp    sm   mem  mclk  pclk pviol tviol\n# Idx     W     C     %     %   MHz   MHz     %  bool\n';
  const lines = upTo(seconds).map((second) => {
    const { sm, temperature = 65, tviol = 0 } = row(second);
    return `${second % 45 === 0 ? header : ''}    0    90    ${temperature}    ${sm}    40  3802  1860     0     ${tviol}\n`;
  });
  return lines.join('');
}

export function saved(content: string | Buffer, name = 'recording') {
  const path = join(scratchFolder(), name);
  writeFileSync(path, content);
  return path;
}

export const replayed = (content: string | Buffer, options?: RecordingOptions) =>
  readRecording(Readable.from([Buffer.from(content)]), options);

export const refusal = (message: RegExp) => ({ code: 'bad-recording', message: expect.stringMatching(message) });

/** In MiB. */
export const peaksOf = ({ devices }: Recording) =>
  devices.map(({ peakUsedBytes }) => peakUsedBytes && Math.round(peakUsedBytes / MiB));

/** What `READINGS` hold, in whichever format. */
export function expectTheLeak(recording: Recording) {
  expect(recording).toMatchObject({ axis: 'seconds', endsAt: 1800 });
  expect(peaksOf(recording)).toEqual([3000, 15_600]);
  expect(recording.devices).toMatchObject([
    { index: 0, samples: 61, trend: 'stable' },
    { index: 1, samples: 61, trend: 'creep', level: 'warning' },
  ]);
  expect(recording.devices[1].forecast!.fullAt.expected).toBeCloseTo(3000, -2);
}
