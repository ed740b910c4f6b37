// Where the bare command would die of its output, the job goes on, and the loss is told.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inShell, WRAPPER } from './run-shell';

const LOST = /^watchgpu: Some of the job's stdout is lost \(E[A-Z]+: [^\n]*\n$/;

test.concurrent.each([
  [0, 1],
  [7, 7],
])('on a full disk, a job that exits with %d gives %d', async (own, code) => {
  const { ended } = inShell(`${WRAPPER} -- sh -c 'seq 100000; exit ${own}' >/dev/full`);
  expect(await ended).toEqual({ code, stdout: '', stderr: expect.stringMatching(LOST) });
});

test.concurrent('so it is when only the end of the last write finds no room', async () => {
  const { ended } = inShell(`ulimit -f 1; ${WRAPPER} -- head -c 2000 /dev/zero >log`);
  expect(await ended).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(LOST) });
});

test.concurrent('the log goes on once there is room again', async () => {
  const job = `head -c 2000 /dev/zero; until [ -s told ]; do sleep 0.02; done; : >log; echo more`;
  const { ended, cwd } = inShell(`ulimit -f 1; ${WRAPPER} -- sh -c '${job}' >>log 2>told`);
  expect([(await ended).code, readFileSync(join(cwd, 'log'), 'utf8')]).toEqual([1, 'more\n']);
});

test.concurrent('events that find no room are told of too', async () => {
  const { ended } = inShell(`${WRAPPER} --json -- true >/dev/full`);
  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining('Events are lost (ENOSPC') });
});

test.concurrent('after head has left, that is said once, and the job finishes', async () => {
  const { ended } = inShell(`{ ${WRAPPER} -- sh -c 'seq 300000; echo done >&2'; echo "exit $?" >&2; } | head -1`);
  const { stdout, stderr } = await ended;
  expect([stdout, stderr.trim().split('\n').sort()]).toEqual([
    '1\n',
    ['done', 'exit 0', expect.stringMatching(/^watchgpu: Nothing reads the job's stdout/)],
  ]);
});
