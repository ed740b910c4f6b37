import { PassThrough } from 'node:stream';
import { runJob } from '../../../lib';
import { richBarEnv } from '../../../lib/run/rich-bar';
import { mockNvml } from '../../../lib/testing';
import { scratchFolder } from '../../support/scratch';

const terminal = () => Object.assign(new PassThrough(), { isTTY: true });
const shown = () => ({ stdout: terminal(), stderr: terminal() });
const UNSEEN = { stdout: 'ignore', stderr: 'ignore' } as const;

test.each([
  ['a log', {}, { stdout: new PassThrough(), stderr: new PassThrough() }, true],
  ['a terminal, with stderr in a log', {}, { stdout: terminal(), stderr: new PassThrough() }, true],
  ['a dumb terminal', { TERM: 'dumb' }, shown(), true],
  ["the user's own choice", { TTY_INTERACTIVE: '0' }, shown(), true],
  ['output that nothing reads', {}, UNSEEN, false],
])('rich is left alone with %s', (_, env, outputs, isWatched) => {
  expect(richBarEnv(env, outputs, isWatched)).toEqual({});
});

test.each([
  ['on a terminal', shown(), 2],
  ['when its output is ignored', UNSEEN, 2],
  ['in a log', { stdout: new PassThrough(), stderr: new PassThrough() }, 0],
])('a job that draws as rich does, %s', async (_, outputs, epochsCompleted) => {
  const draw = `const { TTY_COMPATIBLE, TTY_INTERACTIVE } = process.env;
    if (TTY_COMPATIBLE === '1' && TTY_INTERACTIVE === '1') for (const i of [0, 1]) console.log('Epoch ' + i + '/9 ━━ 6/6');`;
  const env = { TERM: 'xterm', TTY_COMPATIBLE: undefined, TTY_INTERACTIVE: undefined };
  const job = { command: process.execPath, args: ['-e', draw], env, ledger: scratchFolder(), source: mockNvml() };
  const { attempts } = await runJob({ ...job, ...outputs, stdin: 'ignore' });
  expect(attempts).toMatchObject([{ outcome: 'succeeded', report: { epochsCompleted } }]);
});
