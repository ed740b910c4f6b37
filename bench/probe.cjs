// @ts-check
// What the probe costs a training loop, and its longest pause. WATCHGPU_PYTHON has PyTorch.
const { execFile } = require('node:child_process');
const { join } = require('node:path');
const { promisify } = require('node:util');
const { mean, sampleStandardDeviation } = require('simple-statistics');
const { CLI, report } = require('./support.cjs');

// With -B the probe is compiled in each run, as it is in many containers.
const JOB = [process.env.WATCHGPU_PYTHON ?? 'python3', '-B', join(__dirname, 'probe_job.py')];
const PAIRS = 8;
const [MOST_PERCENT, LONGEST_PAUSE_MS] = [1, 200];
const JOBS = [
  { name: 'a healthy loop', words: ['healthy'] },
  { name: 'a leaking loop', words: ['leak'] },
  { name: 'a leaking loop beside a million rows', words: ['leak', 'rows'] },
  { name: 'a healthy loop beside ResNet-152', words: ['healthy', 'deep'] },
];

/** @type {(words: string[]) => Promise<{ seconds: number, cpuSeconds: number, longest: number, said: string }>} */
async function time([command = '', ...args]) {
  const { stdout, stderr } = await promisify(execFile)(command, args);
  return { ...JSON.parse(stdout), said: stderr };
}

/** Both at once, so that the machine's moods reach both. @param {string[]} words */
async function timePair(words) {
  const job = [...JOB, ...words];
  const [alone, probed] = await Promise.all([time(job), time([process.execPath, CLI, 'run', '--probe', '--', ...job])]);
  if (probed.said.includes('`kept`') !== words.includes('leak')) throw new Error(`The probe was wrong: ${probed.said}`);
  return { ...probed, percent: (100 * (probed.cpuSeconds - alone.cpuSeconds)) / alone.seconds };
}

async function main() {
  for (const { name, words } of JOBS) {
    const pairs = [];
    for (let pair = 0; pair < PAIRS; pair++) pairs.push(await timePair(words));
    const percents = pairs.map(({ percent }) => percent);
    const [cost, error] = [mean(percents), sampleStandardDeviation(percents) / Math.sqrt(PAIRS)];
    const seconds = mean(pairs.map((pair) => pair.seconds)).toFixed(0);
    report(
      cost + 2 * error < MOST_PERCENT,
      `the probe costs ${name} ${cost.toFixed(2)}% of its ${seconds} s (standard error ${error.toFixed(2)})`,
    );
    const longestMs = 1000 * Math.max(...pairs.map(({ longest }) => longest));
    report(longestMs < LONGEST_PAUSE_MS, `its longest step takes ${longestMs.toFixed(0)} ms`);
  }
}

void main();
