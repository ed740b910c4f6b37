// Measures real training on the first GPU, beside our estimates. docs/gpu-tests.md describes the output.
// With --dry-run it trains small versions on the CPU, to show that the kit works, and measures nothing.
const { appendFileSync, mkdirSync } = require('node:fs');
const { availableParallelism } = require('node:os');
const path = require('node:path');
const { parseArgs } = require('node:util');
const { estimate, plan, readGpus } = require('watchgpu');
const { CAPPED, GRID, HELD_OUT, RECORDED, WIDE, shrunk } = require('./grid.cjs');
const { isInstalled, perform } = require('./task.cjs');

const { values, positionals: kinds } = parseArgs({
  options: { 'dry-run': { type: 'boolean' } },
  allowPositionals: true,
});
const isDryRun = values['dry-run'] ?? false;
const CAP_BYTES = 4 * 2 ** 30;
/** Jobs share the card. One that is short of room empties its cache, and its peak then says nothing. */
const SPARE = 1.3;
const RUN = { plannedEpochs: 100, epochsToFull: 30, stepsAnEpoch: 4, epochSeconds: isDryRun ? 0 : 0.6 };

const stamp = new Date().toISOString().slice(0, 19).replaceAll(':', '-');
const folder = process.env.WATCHGPU_OUT ?? path.join(__dirname, 'fixtures', `${isDryRun ? 'dry-run-' : ''}${stamp}`);
const sized = (job) => (isDryRun ? shrunk(job) : job);
const packagesOf = ({ trainer, lora, quantization }) =>
  [trainer !== 'pytorch' && trainer, lora && 'peft', quantization && 'bitsandbytes'].filter(Boolean);

async function performOn(gpu, task, options) {
  const env = { WATCHGPU_DEVICE: isDryRun ? 'cpu' : 'cuda' };
  const { answer, attempts, output } = await perform(task, { devices: [gpu.id], env, ...options });
  if (!answer && !task.leak) throw new Error(output.slice(-2000));
  return { answer, attempt: attempts[0] };
}

function roomFor(gpu, job) {
  return Math.ceil(SPARE * estimate(job, { gpu }).deviceBytes);
}

async function measurePeaks(gpu, job) {
  const { answer, attempt } = await performOn(gpu, { task: 'peaks', job }, { freeBytes: roomFor(gpu, job) });
  const { torchVersion, ...measured } = answer;
  measured.deviceBytes = isDryRun ? null : attempt.peakBytes;
  const row = { job: { ...job, torchVersion }, measured };
  const { parameters, allocatedBytes, reservedBytes, deviceBytes, range } = estimate(row.job, { gpu });
  const estimated = { parameters, allocatedBytes, reservedBytes, deviceBytes, range };
  return { ...row, isHeldOut: HELD_OUT.includes(job), estimated };
}

async function measureLargestBatch(gpu, job) {
  // The cap is the allocator's, and the context comes on top.
  const freeBytes = CAP_BYTES + estimate(job, { gpu }).breakdown.contextBytes;
  const { maxBatchSize } = plan(job, { gpu: { ...gpu, freeBytes, usedBytes: gpu.totalBytes - freeBytes } });
  const task = { task: 'batch', job, cap: CAP_BYTES, limit: isDryRun ? 4 : 2 * maxBatchSize };
  const { torchVersion, ...measured } = (await performOn(gpu, task, { freeBytes })).answer;
  return { job: { ...job, torchVersion }, capBytes: CAP_BYTES, measured, estimated: { maxBatchSize } };
}

async function record(gpu, job, name) {
  const isLeaking = name === 'leak' && !isDryRun;
  const leak = isLeaking ? Math.floor(gpu.freeBytes / RUN.epochsToFull / RUN.stepsAnEpoch) : 0;
  const count = isDryRun ? 2 : isLeaking ? RUN.plannedEpochs : RUN.epochsToFull;
  const task =
    job.trainer === 'pytorch'
      ? { task: 'epochs', job, count, seconds: RUN.epochSeconds, leak, varies: RECORDED[name].varies }
      : { task: 'peaks', job, count: count / 2 };
  const recording = `${name}.jsonl`;
  // A healthy run is told of more epochs than it does, so that growth has the time to matter.
  const options = { probe: true, totalEpochs: RUN.plannedEpochs, record: path.join(folder, recording) };
  const { answer, attempt } = await performOn(gpu, task, options);
  if (isLeaking && answer) throw new Error('The leak did not fill the card.');
  const { epochsCompleted, steps, risks, leaks } = attempt.report;
  return {
    job,
    recording,
    measured: { epochsCompleted, steps, risks, leaks, cause: attempt.diagnosis?.cause ?? null },
  };
}

async function attempt(gpu, { kind, job, measure }) {
  const label = `${kind} of ${job.model.config?.model_type ?? job.model} under ${job.trainer}`;
  const missing = packagesOf(job).filter((name) => !isInstalled(name));
  if (missing.length > 0) return console.log(`Skipped ${label}: it needs ${missing.join(' and ')}.`);
  if (roomFor(gpu, job) > gpu.freeBytes) return console.log(`Skipped ${label}: it needs a larger card.`);
  try {
    const row = { version: 1, kind, isDryRun, gpu: gpu.name, ...(await measure(gpu, job)) };
    appendFileSync(path.join(folder, 'measurements.jsonl'), `${JSON.stringify(row)}\n`);
    console.log(`Measured ${label}.`);
  } catch (error) {
    console.error(`Failed at ${label}: ${error.message}`);
    process.exitCode = 1;
  }
}

function tasksOf(kind, jobs, measure, countInDryRun) {
  const isWanted = kinds.length === 0 || kinds.includes(kind);
  const tasks = jobs.map((job, i) => ({ kind, job: sized(job), measure: (gpu, job) => measure(gpu, job, i) }));
  return isWanted ? tasks.slice(0, isDryRun ? countInDryRun : undefined) : [];
}

async function main() {
  const [gpu] = await readGpus();
  const names = Object.keys(RECORDED);
  const recorded = names.map((name) => RECORDED[name].job);
  const together = isDryRun ? 1 : Math.ceil(availableParallelism() / 2);
  const rounds = [
    [together, tasksOf('peaks', [...GRID, ...WIDE, ...HELD_OUT], measurePeaks, 3)],
    // A recording is of the whole card.
    [1, tasksOf('recording', recorded, (gpu, job, i) => record(gpu, job, names[i]), 2)],
    [together, tasksOf('largest-batch', CAPPED, measureLargestBatch, 1)],
  ];
  mkdirSync(folder, { recursive: true });
  for (const [workers, tasks] of rounds) {
    const work = async () => {
      while (tasks.length > 0) await attempt(gpu, tasks.shift());
    };
    await Promise.all(Array.from({ length: workers }, work));
  }
}

main().finally(() => console.log(`The results are in ${folder}`));
