// A retry gets the input that the first attempt got, or there is none.
import { torchOom } from '../diagnose/logs';
import { inShell, WRAPPER } from './run-shell';

/** It runs `reading`, and then out of memory unless its batch is 2. */
const job = (reading: string) =>
  `${WRAPPER} -b 8 --retries 2 -- sh -c 'touch ready; ${reading}; [ $0 = 2 ] || { echo "$OOM" >&2; exit 1; }' {batch}`;
const [READS, IGNORES] = [job('echo "got $(cat)"'), job('echo ran')];
const env = { OOM: torchOom() };
/** With no addon to be found, `nvidia-smi` or none at all serves. */
const noAddon = { env: { ...env, WATCHGPU_PREBUILD: '/no/such/folder' } };
const REFUSED = { code: 1, stderr: expect.stringMatching(/No further attempt.*stdin.*not get the same input/) };

test.concurrent.each([
  ['a file is read again', `echo a >in; ${READS} <in`, 'got a\n'.repeat(3)],
  ['from where it stood', `seq 2 >in; { read first; ${READS}; } <in`, 'got 2\n'.repeat(3)],
  ['even if it has been deleted', `echo a >in; { rm in; ${READS}; } <in`, 'got a\n'.repeat(3)],
  ['/dev/null is as empty as before', `${READS} </dev/null`, 'got \n'.repeat(3)],
  ['so is a pipe that never held anything', `: | ${READS}`, 'got \n'.repeat(3)],
  ['a pipe that it never read is left for the next command', `echo a | { ${IGNORES}; cat; }`, 'ran\nran\nran\na\n'],
])('%s', async (_, line, stdout) => {
  expect(await inShell(line, { env }).ended).toMatchObject({ code: 0, stdout });
});

describe.each([
  ['with the addon', { env }],
  ['without it', noAddon],
])('%s', (_, machine) => {
  test.concurrent.each([
    ['at once', `echo a | ${READS}`],
    ['only later', `{ await ready; echo a; } | ${READS}`],
  ])('a pipe whose input came %s and was read allows no retry', async (_, line) => {
    expect(await inShell(line, machine).ended).toMatchObject({ ...REFUSED, stdout: 'got a\n' });
  });

  test.concurrent("nor does a Node parent's socket", async () => {
    const { child, ended } = inShell(READS, machine);
    child.stdin.end('a\n');
    expect(await ended).toMatchObject({ ...REFUSED, stdout: 'got a\n' });
  });

  test.concurrent('one that is idle costs no retry', async () => {
    expect(await inShell(IGNORES, machine).ended).toMatchObject({ code: 0, stdout: 'ran\n'.repeat(3) });
  });
});

test.concurrent('nor does one that the program around runJob reads', async () => {
  const host = `
    process.stdin.resume();
    const args = ['-c', '[ $0 = 4 ] || { touch ready; await go; echo "$OOM"; exit 1; }', '{batch}'];
    const options = { command: 'sh', args, batchSize: 8, retries: 1, stdout: 'ignore', onEvent() {} };
    process.stdin.on('end', () => fs.writeFileSync('go', ''));
    require(process.env.LIBRARY).runJob(options).then(({ outcome }) => console.log(outcome));`;
  const machine = { env: { ...env, HOST: host, NODE: process.execPath, LIBRARY: require.resolve('../../dist') } };
  const { ended } = inShell('{ await ready; echo a; } | "$NODE" -e "$HOST"', machine);
  expect(await ended).toEqual({ code: 0, stdout: 'succeeded\n', stderr: '' });
});

test.concurrent('--start-over allows a late retry', async () => {
  const late = job('seq -f "Epoch %g/10" 9');
  expect(await inShell(late, { env }).ended).toMatchObject({ code: 1, stderr: expect.stringContaining('8 of 10') });
  expect((await inShell(late.replace('-b', '--start-over -b'), { env }).ended).code).toBe(0);
});
