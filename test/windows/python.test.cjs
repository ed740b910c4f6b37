// These need `python` on the PATH. Its own packages are not used.
const assert = require('node:assert/strict');
const { readdirSync } = require('node:fs');
const { test } = require('./support.cjs');

/** As much of PyTorch as the probe needs to count steps. */
const TORCH = `
import sys, types
__version__ = "1.0"
hooks = []
cuda = types.SimpleNamespace(is_initialized=lambda: False)
compiler = types.SimpleNamespace(is_compiling=lambda: False)
sys.modules["torch.optim.optimizer"] = types.SimpleNamespace(register_optimizer_step_post_hook=hooks.append)
`;

test("the probe reports from a path with spaces, beside the job's own PYTHONPATH", async (machine) => {
  machine.write('my packages/torch.py', TORCH);
  machine.write('train.py', 'import torch\nfor _ in range(5):\n    torch.hooks[0](torch)\n');
  const { output, attempts, warnings } = await machine.run(
    ({ runCaught }) => runCaught({ command: 'python', args: ['train.py'], probe: true }),
    { env: { PythonPath: machine.path('my packages') } },
  );
  assert.deepEqual([output, warnings, attempts[0].report.steps], ['', [], 5]);
  assert.deepEqual(
    readdirSync(machine.folder).filter((name) => name.startsWith('watchgpu-probe')),
    [],
  );
});

test('Python can print to a terminal what it could without watchgpu', async (machine) => {
  const { output } = await machine.run(({ runCaught }) =>
    runCaught({ command: 'python', args: ['-c', 'print("\\U0001F680")'], isTTY: true }),
  );
  assert.equal(output, '🚀\r\n');
});

test('the tracer runs in `python`, and refuses a batch file', async (machine) => {
  machine.write('my packages/torch.py', TORCH);
  machine.write('my net.py', '');
  const program = async ({ traceModel }, build) => {
    const stages = [];
    const options = { inputs: [[3]], onProgress: ({ stage }) => stages.push(stage) };
    const failures = [options, { ...options, python: 'python.bat' }].map((each) =>
      traceModel(build, each).catch(({ code, message }) => `${code}: ${message}`),
    );
    return [await Promise.all(failures), stages];
  };
  const [[usual, batch], stages] = await machine.run(program, {
    env: { PYTHONPATH: machine.path('my packages') },
    input: `${machine.path('my net.py')}:build`,
  });
  assert.match(usual, /^trace-failed: .*needs torch 2\.1 or later; found 1\.0/);
  assert.match(batch, /^trace-failed: python\.bat is a batch file/);
  assert.deepEqual(stages, ['importing']);
});

test('a dry run starts, says that it cannot protect files, and does not hand the job off', async (machine) => {
  machine.write('torch.py', TORCH);
  machine.write('train.py', 'import torch\n');
  const [warnings, started, ...refused] = await machine.run(async ({ dryRun }) => {
    const warnings = [];
    const failures = ['python', 'wsl', 'C:\\nowhere\\Docker.exe'].map((command) =>
      dryRun({ command, args: ['train.py'], onWarning: (text) => warnings.push(text) }).catch(({ message }) => message),
    );
    return [warnings, ...(await Promise.all(failures))];
  });
  assert.match(warnings.join(), /^On Windows a dry run cannot protect your files/);
  assert.match(started, /needs torch 2\.4 or later; found 1\.0/);
  for (const message of refused) assert.match(message, /^A dry run cannot go through (wsl|docker):/);
  assert.deepEqual(
    readdirSync(machine.folder).filter((name) => name.startsWith('watchgpu-dry')),
    [],
  );
});
