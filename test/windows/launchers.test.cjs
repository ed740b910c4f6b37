const assert = require('node:assert/strict');
const { existsSync } = require('node:fs');
const { FAMILY, isAlive } = require('./child-tools.cjs');
const { test } = require('./support.cjs');

const TEXTS = [
  ...['plain', '', 'two words', '--lr=3e-4', 'a,b;c', 'é 日本', 'C:\\my data\\', '(x)', 'a^b', '^', '!OS!'],
  ...['a&b', 'a|b', '<in >made', '& echo hi >made'],
  ...['{"a": "b c"}', 'say \\"hi\\"', '"', '" & echo hi >made & "'],
];

/** As npm, conda and pyenv write theirs. */
function writeLauncher(machine, name) {
  const script = 'console.log(JSON.stringify(process.argv.slice(2))); process.exitCode = 7';
  machine.write('my tools/echo.cjs', script);
  machine.write(`my tools/${name}`, `@"%TEST_NODE%" "%~dp0echo.cjs" %*\r\n`);
}

const env = { TEST_NODE: process.execPath };
const runEach = ({ runCaught }, jobs) =>
  Promise.all(jobs.map((job) => runCaught(job).catch(({ code, message }) => ({ code, message }))));

test('a .cmd launcher is found on the PATH, and its arguments stay text', async (machine) => {
  writeLauncher(machine, 'train.cmd');
  const [{ output, exitCode }] = await machine.run(runEach, { env, input: [{ command: 'train', args: TEXTS }] });
  assert.deepEqual(JSON.parse(output), TEXTS);
  assert.equal(exitCode, 7);
  assert.equal(existsSync(machine.path('made')), false);
});

test('a .bat launcher is found by its path, and PATHEXT says which file a name means', async (machine) => {
  writeLauncher(machine, 'train.bat');
  machine.write('my tools/train.cmd', '@echo ["cmd"]\r\n');
  const input = [
    { command: machine.path('my tools/train.bat'), args: ['bat'] },
    { command: './train', args: ['bat'], cwd: 'my tools', env: { PATHEXT: '.EXE;.BAT;.CMD' } },
    { command: 'train', args: ['bat'], env: { PATHEXT: '.EXE;.CMD;.BAT' } },
  ];
  const results = await machine.run(runEach, { env, input });
  assert.deepEqual(
    results.flatMap(({ output }) => JSON.parse(output)),
    ['bat', 'bat', 'cmd'],
  );
});

test('what a batch file cannot be given is refused', async (machine) => {
  writeLauncher(machine, 'train.cmd');
  const input = [
    { command: 'train', args: ['a\necho hi >made'] },
    { command: 'train', args: ['%OS%'] },
    { command: 'train', args: ['a'.repeat(9000)] },
    { command: 'missing.cmd' },
  ];
  const results = await machine.run(runEach, { env, input });
  assert.deepEqual(new Set(results.map(({ code }) => code)), new Set(['spawn-failed']));
  for (const [i, reason] of [/line break/, /hold %/, /over 8000 characters/, /no such program/].entries())
    assert.match(results[i].message, reason);
});

test('a stop reaches what a launcher has started', async (machine) => {
  machine.write('my tools/train.cmd', '@"%TEST_NODE%" %*\r\n');
  const program = async ({ runCaught, pidOf }, args) => {
    const stopper = new AbortController();
    void pidOf('rank').then(() => stopper.abort());
    return (await runCaught({ command: 'train', args, signal: stopper.signal })).outcome;
  };
  assert.equal(await machine.run(program, { env, input: [FAMILY, 'leader', 'rank'] }), 'aborted');
  assert.deepEqual([await machine.pidOf('leader'), await machine.pidOf('rank')].filter(isAlive), []);
});
