// The CUDA versions of test/torch/leak-trainers.torch.ts. WATCHGPU_PYTHON needs torch with CUDA, and the trainers.
const assert = require('node:assert/strict');
const { join } = require('node:path');
const { describe, test } = require('node:test');
const { runJob } = require('watchgpu');
const { LEAKS, markedLine } = require('../support/marked-line.cjs');
const { PYTHON, isInstalled } = require('./task.cjs');

async function run(script, ...words) {
  const args = ['-B', join(LEAKS, script), ...words, 'cuda'];
  const { attempts } = await runJob({ command: PYTHON, args, probe: true, stdout: 'ignore', onEvent() {} });
  return attempts[0];
}

describe('small jobs that share the card', { concurrency: true }, () => {
  for (const trainer of ['fastai', 'lightning', 'transformers']) {
    const skip = !isInstalled(trainer) && `${trainer} is not installed`;

    test(`a leak of CUDA tensors in a callback of ${trainer} is named`, { skip }, async () => {
      const { outcome, leaks } = await run('trainers.py', trainer, 'leak');
      assert.equal(outcome, 'succeeded');
      assert.deepEqual(
        leaks.map(({ memory, keptAt, madeAt }) => ({ memory, keptAt, madeAt })),
        [{ memory: 'gpu', keptAt: markedLine(`${trainer} keeps`), madeAt: markedLine(`${trainer} makes`) }],
      );
    });

    test(`${trainer} without it is quiet`, { skip }, async () => {
      const { outcome, leaks, report } = await run('trainers.py', trainer);
      assert.deepEqual([outcome, leaks, report.risks], ['succeeded', [], []]);
    });
  }

  test('a job that dies of its leak on the GPU has its line and its holders listed', async () => {
    const { diagnosis } = await run('dies.py');
    assert.deepEqual(diagnosis.leaks[0].keptAt, markedLine('dies keeps'));
    const onGpu = diagnosis.holders.filter(({ memory }) => memory === 'gpu');
    assert.deepEqual(
      onGpu.slice(0, 2).map(({ holder }) => holder),
      ['log.outputs', 'model'],
    );
  });
});
