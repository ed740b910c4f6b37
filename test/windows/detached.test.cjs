const assert = require('node:assert/strict');
const { readFileSync } = require('node:fs');
const { FAMILY, isAlive } = require('./child-tools.cjs');
const { test } = require('./support.cjs');

const start = ({ startDetached }, job) => startDetached({ ...job, log: 'my job.log' });

test('a detached job outlives its server, and the next one stops its tree', async (machine) => {
  await machine.run(start, { input: { command: process.execPath, args: [FAMILY, 'leader', 'rank'] } });
  const pids = [await machine.pidOf('leader'), await machine.pidOf('rank')];
  const states = await machine.run(async ({ attachJob }) => {
    const job = await attachJob({ log: 'my job.log', intervalMs: 100 });
    return [job.state, (await job.stop()).outcome];
  });
  assert.deepEqual(states, ['running', 'aborted']);
  assert.deepEqual(pids.filter(isAlive), []);
});

test('a detached .cmd launcher writes to the log, and its exit code is kept', async (machine) => {
  machine.write('my tools/train.cmd', '@"%TEST_NODE%" -p "process.exitCode = 7; process.argv[1]" %*\r\n');
  await machine.run(start, { input: { command: 'train', args: ['a & b'], env: { TEST_NODE: process.execPath } } });
  const { outcome, exitCode } = await machine.run(
    async ({ attachJob }) => (await attachJob({ log: 'my job.log', intervalMs: 100 })).ended,
  );
  assert.deepEqual([outcome, exitCode, readFileSync(machine.path('my job.log'), 'utf8')], ['failed', 7, 'a & b\n']);
});
