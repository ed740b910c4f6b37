// Runs one task of measure.py, in a process to itself, so that no other's context or cache is counted.
const { spawnSync } = require('node:child_process');
const path = require('node:path');
const { Writable } = require('node:stream');
const { runJob } = require('watchgpu');

const PYTHON = process.env.WATCHGPU_PYTHON ?? 'python3';

function isInstalled(name) {
  const look = `import importlib.util, sys; sys.exit(not importlib.util.find_spec('${name}'))`;
  return spawnSync(PYTHON, ['-c', look]).status === 0;
}

function allocatorSettings({ expandableSegments, maxSplitSizeMb }) {
  if (expandableSegments) return 'expandable_segments:True';
  return maxSplitSizeMb && `max_split_size_mb:${maxSplitSizeMb}`;
}

/** A `batchSize` of `'{batch}'` is filled in by `runJob`. `answer` is null if the task failed. */
async function perform(task, options = {}) {
  let output = '';
  const collect = () => new Writable({ write: (chunk, _, done) => ((output += chunk), done()) });
  const result = await runJob({
    command: PYTHON,
    args: ['-B', path.join(__dirname, 'measure.py'), JSON.stringify(task).replace('"{batch}"', '{batch}')],
    ...{ intervalMs: 250, graceMs: 2000, stdout: collect(), stderr: collect(), onEvent() {}, ...options },
    env: { PYTORCH_CUDA_ALLOC_CONF: allocatorSettings(task.job), HF_HUB_OFFLINE: '1', ...options.env },
  });
  const answer = result.outcome === 'succeeded' ? JSON.parse(output.match(/\{.*"torchVersion".*\}/)[0]) : null;
  return { ...result, answer, output };
}

module.exports = { PYTHON, isInstalled, perform };
