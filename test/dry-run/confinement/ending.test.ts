import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { runConfined } from '../../../lib/dry-run/confined';
import { isAlive, until } from '../../run/job/support';
import { ROOT } from '../../support/fake';
import { scratchFolder } from '../../support/scratch';
import { withLandlock } from './kernel';
import { confined, folderOf } from './support';

/** Prints its scratch folder and three PIDs, one of them in a session of its own. */
const FAMILY = 'sleep 99 & a=$!; setsid sleep 99 & echo "$WATCHGPU_SCRATCH $$ $a $!"; wait';

function leftOf(line: string) {
  const [scratch, ...pids] = line.trim().split(' ');
  expect(pids).toHaveLength(3);
  return [...pids.filter(isAlive), ...[scratch].filter(existsSync)];
}

test('results are read from the scratch folder, which goes even if that fails', async () => {
  const options = { command: 'sh', args: ['-c', 'echo 42 > "$RESULT"; echo last >&2; exit 3'], cwd: scratchFolder() };
  const env = (scratch: string) => ({ RESULT: join(scratch, 'result') });
  const thrown = await runConfined({ ...options, env }, (end) => {
    throw { ...end, result: readFileSync(join(end.scratch, 'result'), 'utf8') };
  }).catch((error) => error);
  expect(thrown).toMatchObject({ result: '42\n', exitCode: 3, exitSignal: null, isTimedOut: false, tail: 'last\n' });
  expect(existsSync(thrown.scratch)).toBe(false);
});

test('a time limit ends it, and the signal is told', async () => {
  const end = await confined(['sleep', '99'], { timeoutMs: 300 });
  expect(end).toMatchObject({ isTimedOut: true, exitSignal: 'SIGTERM' });
  expect(existsSync(end.scratch)).toBe(false);
});

test('an abort leaves nothing, even of what ignores SIGTERM', async () => {
  const controller = new AbortController();
  const onOutput = (line: string) => controller.abort(line);
  const ran = confined(['sh', '-c', `trap "" TERM; ${FAMILY}`], { signal: controller.signal, onOutput });
  await expect(ran).rejects.toMatchObject({ code: 'aborted' });
  expect(leftOf(controller.signal.reason)).toEqual([]);
});

test('a program that is not there is named', async () => {
  await expect(confined(['./no-such'])).rejects.toThrow('"./no-such" cannot be started: there is no such program.');
});

withLandlock()('shared memory works, and is given back', async () => {
  const path = `/dev/shm/watchgpu-test-${crypto.randomUUID()}`;
  const { tail } = await confined(['sh', '-c', `echo held > ${path}; read -r text < ${path}; echo $text`]);
  expect([tail, existsSync(path)]).toEqual(['held\n', false]);
});

describe('nothing is left when the host', () => {
  const folder = folderOf({ 'node_modules/watchgpu': `-> ${ROOT}` });
  const contents = `process.on('SIGUSR2', () => process.exit(7));
    require('./lib/dry-run/confined').runConfined({ command: 'sh', args: ['-c', process.argv[2]], onOutput: console.log }, () => {});`;
  const outfile = join(folder, 'host.cjs');
  beforeAll(() => void buildSync({ stdin: { contents, resolveDir: ROOT }, bundle: true, platform: 'node', outfile }));

  test.each([
    ['gets Ctrl-C', 'SIGINT', [null, 'SIGINT']],
    ['exits', 'SIGUSR2', [7, null]],
    ['is killed', 'SIGKILL', [null, 'SIGKILL']],
  ] as const)('%s', async (_, signal, ending) => {
    const host = spawn(process.execPath, [outfile, FAMILY], { cwd: folder });
    const line = `${await once(host.stdout, 'data')}`;
    expect(leftOf(line)).toHaveLength(4);
    host.kill(signal);
    expect(await once(host, 'exit')).toEqual(ending);
    if (signal === 'SIGKILL') await until(() => leftOf(line).length === 0);
    expect(leftOf(line)).toEqual([]);
  });
});
