// @ts-check
// How often the forecast is right: on simulated runs, and with a file of recordings, on real noise.
//   node bench/forecast.cjs [recordings.jsonl]
// A line of that file is { x, usedMiB, axis, plannedEnd, outcome, label }.
const { readFileSync } = require('node:fs');
const { median } = require('simple-statistics');
const runs = require('../test/forecast/simulated-runs.cjs');
const starts = require('../test/forecast/simulated-starts.cjs');

/** @type {typeof import('../lib')} */
const { forecast, watchGpu } = require(require.resolve('watchgpu'));
/** @type {typeof import('../lib/testing')} */
const { mockNvml } = require(require.resolve('watchgpu/testing'));

/** @typedef {import('../test/forecast/simulated-runs.cjs').Run & { outcome: string, label: string }} Recording */

const MiB = 2 ** 20;
const RUNS = 1000;

/**
 * A null is a case that does not count.
 * @type {(what: string, results: (boolean | null)[]) => void}
 */
function print(what, results) {
  const [held, all] = [results.filter(Boolean).length, results.filter((result) => result !== null).length];
  console.log(`${((100 * held) / all).toFixed(1).padStart(5)}%  ${`${held}/${all}`.padStart(9)}  ${what}`);
}

/** @type {(name: string, leaks: import('../test/forecast/simulated-runs.cjs').Run[]) => void} */
function printLeaks(name, leaks) {
  print(
    `${name}: caught`,
    leaks.map((run) => runs.isCaught(forecast, run)),
  );
  print(
    `${name}: first interval held`,
    leaks.map((run) => runs.firstIntervalHolds(forecast, run)),
  );
}

function benchRuns() {
  /** @type {(family: (random: () => number) => number[]) => { usedMiB: number[] }[]} */
  const runsOf = (family) => starts.seededJobs(family, RUNS).map((usedMiB) => ({ usedMiB }));
  for (const [name, family] of Object.entries(runs.healthy)) {
    print(
      `simulated, ${name}: quiet`,
      runsOf(family).map((run) => runs.staysQuiet(forecast, run)),
    );
  }
  for (const [name, family] of Object.entries(runs.leaking)) printLeaks(`simulated, ${name}`, runsOf(family));
}

function benchStarts() {
  const warnings = starts.seededJobs(starts.fatalClimb, RUNS).map((climb) => ({
    points: climb.usedMiB.length,
    fullAt: starts.warningOf(forecast, climb, 'epoch')?.fullAt,
  }));
  print(
    'simulated, fatal climb: warned',
    warnings.map(({ fullAt }) => Boolean(fullAt)),
  );
  print(
    'simulated, fatal climb: first interval held',
    warnings.map(({ points, fullAt }) => (fullAt ? fullAt.low <= points + 1 && points <= fullAt.high : null)),
  );

  for (const seconds of [1, 5, 15, 60]) {
    /** @type {(start: import('../test/forecast/simulated-starts.cjs').Start) => number | undefined} */
    const pointsLeft = (start) =>
      starts.warningOf(forecast, starts.readEvery(start, seconds), 'seconds', seconds)?.pointsLeft;
    print(
      `simulated, staged load read every ${seconds} s: quiet`,
      starts.seededJobs(starts.stagedLoad, RUNS).map((load) => pointsLeft(load) === undefined),
    );
    print(
      `simulated, leak after a load read every ${seconds} s: warned during the leak`,
      starts
        .seededJobs(starts.leakAfterLoad, RUNS)
        .map((job) => seconds * (pointsLeft(job) ?? Infinity) <= job.leakSeconds),
    );
  }
}

/**
 * Each point is the device's memory for an epoch of a minute, read every 5 s, on a card that the peak fills to 95%.
 * @type {(run: Recording) => boolean}
 */
function watcherStaysQuiet({ usedMiB }) {
  const nvml = mockNvml({ gpus: [{ totalBytes: Math.round(Math.max(...usedMiB) / 0.95) * MiB, usedBytes: 0 }] });
  const watcher = watchGpu({ source: nvml, intervalMs: 5000, totalEpochs: usedMiB.length });
  let isQuiet = true;
  watcher.on('oom-risk', () => (isQuiet = false));
  for (const used of usedMiB) {
    nvml.gpu().set(Math.round(used * MiB));
    nvml.advance(60_000);
    watcher.markEpoch();
  }
  void watcher.stop();
  return isQuiet;
}

/** @type {(recordings: Recording[]) => void} */
function benchRecordings(recordings) {
  const healthy = recordings.filter((run) => run.outcome === 'completed' && run.label !== 'creep');
  print('real runs through the watcher: quiet', healthy.filter((run) => run.axis === 'epoch').map(watcherStaysQuiet));
  const long = healthy.filter((run) => run.usedMiB.length >= 50);
  for (const growth of [0.05, 0.1, 0.3, 1]) {
    const leaks = long.map((run) => {
      const step = (growth * median(run.usedMiB)) / run.usedMiB.length;
      return { ...run, usedMiB: run.usedMiB.map((used, i) => used + step * i) };
    });
    printLeaks(`real noise, simulated leak of ${100 * growth}% over the run`, leaks);
  }
}

benchRuns();
benchStarts();
if (process.argv[2]) {
  const lines = readFileSync(process.argv[2], 'utf8').trim().split('\n');
  benchRecordings(lines.map((line) => JSON.parse(line)));
}
