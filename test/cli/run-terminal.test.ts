// A user at an interactive shell, on a terminal that `script` provides.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isAlive, until } from '../run/job/support';
import { scratchFolder } from '../support/scratch';
import { inShell, WAIT_FOR_GO, WRAPPER } from './run-shell';

const JOB = `trap 'echo HUP >signals; exit' HUP; await go & echo $PPID $$ $! >pids; ${WAIT_FOR_GO}`;
const RUN = `${WRAPPER} -- sh ../job`;
const [CTRL_C, CTRL_Z] = ['\x03', '\x1a'];
/** A shell that has just forked is in state D until its stopped child goes on. */
const isStopped = (pid: string) => /\) [TD] /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));

/** Starts `program` on a terminal, types `line`, and waits for the job. */
async function atTerminal(line: string, program = 'bash --norc +o history -i') {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'job'), JOB);
  const env = { SHELL: '/bin/sh', TERM: 'dumb', HISTFILE: '' };
  const { child, cwd, seen, ended } = inShell(`exec script -qec 'exec ${program}' /dev/null`, { folder, env });
  const type = (keys: string) => child.stdin.write(keys);
  const read = (name: string) => (existsSync(join(cwd, name)) ? readFileSync(join(cwd, name), 'utf8') : null);
  type(`${line}\n`);
  await until(() => read('ready') !== null);
  const pids = read('pids')!.trim().split(' ');
  return {
    ...{ type, read, seen, ended, pids },
    go: () => writeFileSync(join(cwd, 'go'), ''),
    close: () => child.kill('SIGKILL'),
    gone: () => until(() => !pids.some(isAlive)),
  };
}

test.concurrent.each([
  ['in the background', `nohup ${RUN} &`],
  ['in the foreground', `nohup ${RUN}`],
  ['in a script that ignores SIGHUP', `sh -c 'trap "" HUP; ${RUN} >nohup.out; exit'`],
])('a job under nohup finishes after its terminal has closed: %s', async (_, line) => {
  const { close, go, gone, read } = await atTerminal(`echo $$ >shell; ${line}`);
  close();
  await until(() => !isAlive(read('shell')!.trim()));
  go();
  await gone();
  expect([read('nohup.out'), read('signals')]).toEqual(['finished\n', null]);
});

test.concurrent.each([RUN, `${RUN} >log 2>&1`])('a terminal that closes ends %s', async (line) => {
  const { close, gone, read } = await atTerminal(line);
  close();
  await gone();
  expect(read('signals')).toBe('HUP\n');
});

test.concurrent('Ctrl-Z stops every process of the job, and fg continues them, each time', async () => {
  const { type, go, pids, seen, ended } = await atTerminal(RUN);
  for (const round of [1, 2]) {
    type(CTRL_Z);
    await until(() => pids.every(isStopped) && seen.stdout.split('Stopped').length > round);
    type('fg\n');
    await until(() => !pids.some(isStopped));
  }
  go();
  type('exit\n');
  expect(await ended).toMatchObject({ code: 0, stdout: expect.stringContaining('finished') });
});

test.concurrent('Ctrl-Z does not freeze a job that no shell could continue', async () => {
  const { type, go, seen, ended } = await atTerminal('', RUN);
  type(CTRL_Z);
  await until(() => seen.stdout.includes('^Z'));
  go();
  expect(await ended).toMatchObject({ code: 0, stdout: expect.stringContaining('finished') });
});

test.concurrent('Ctrl-C at a terminal gives 130', async () => {
  const { type, ended } = await atTerminal('', `${WRAPPER} --grace 0.2 -- sh ../job`);
  type(CTRL_C);
  expect((await ended).code).toBe(130);
});
