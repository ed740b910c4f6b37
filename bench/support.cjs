// @ts-check
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { median } = require('simple-statistics');
const { fakeFolder, writeScript } = require('../test/fake-nvml/script.cjs');

/** Ten times the input may take this many times as long. */
const MOST_SLOWDOWN = 13;

/** @type {(holds: boolean, text: string) => void} */
function report(holds, text) {
  console.log(`${holds ? 'holds' : 'SHORT'}  ${text}`);
  if (!holds) process.exitCode = 1;
}

/** Of every thread, the collector's too. Other programs on the machine hardly change it. @type {() => number} */
function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** The median of 21 calls, after a first. @type {(work: () => unknown, now?: () => number) => { ms: number, firstMs: number }} */
function timeOf(work, now = () => performance.now()) {
  const [firstMs = 0, ...later] = Array.from({ length: 22 }, () => {
    const start = now();
    work();
    return now() - start;
  });
  return { ms: median(later), firstMs };
}

/** A fixed piece of ordinary JavaScript. Targets are multiples of its time, so that they hold on any machine. @type {(now?: () => number) => number} */
function yardstickMs(now) {
  return timeOf(() => {
    const rows = Array.from({ length: 20_000 }, (_, id) => ({
      id,
      name: `row ${id}`,
      key: (id * 7919) % 10_007,
      sizes: [id, 1],
    }));
    /** @type {typeof rows} */ (JSON.parse(JSON.stringify(rows))).sort((a, b) => a.key - b.key);
  }, now).ms;
}

/** @type {(ms: number, most: number, now?: () => number) => { holds: boolean, text: string }} */
function inYardsticks(ms, most, now) {
  const unitMs = yardstickMs(now);
  return {
    holds: ms <= most * unitMs,
    text: `${(ms / unitMs).toFixed(2)} yardsticks of ${unitMs.toFixed(1)} ms (at most ${most})`,
  };
}

/** It is removed at exit. @type {() => string} */
function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'watchgpu-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** With one fake GPU. @type {() => NodeJS.ProcessEnv & { FAKE_NVML_SCRIPT: string }} */
function fakeEnvironment() {
  const folder = scratchFolder();
  const script = join(folder, 'script');
  writeScript({}, script);
  return { ...process.env, LD_LIBRARY_PATH: fakeFolder(), FAKE_NVML_SCRIPT: script, WATCHGPU_LEDGER: folder };
}

module.exports = {
  CLI: join(__dirname, '../dist/cli.js'),
  MOST_SLOWDOWN,
  cpuMs,
  fakeEnvironment,
  inYardsticks,
  report,
  scratchFolder,
  timeOf,
};
