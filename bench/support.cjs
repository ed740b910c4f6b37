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

/** The median of 21 calls, after a first. @type {(work: () => unknown) => { ms: number, firstMs: number }} */
function timeOf(work) {
  const [firstMs = 0, ...later] = Array.from({ length: 22 }, () => {
    const start = performance.now();
    work();
    return performance.now() - start;
  });
  return { ms: median(later), firstMs };
}

/** A fixed piece of ordinary JavaScript. Targets are multiples of its time, so that they hold on any machine. @type {() => number} */
function yardstickMs() {
  return timeOf(() => {
    const rows = Array.from({ length: 20_000 }, (_, id) => ({
      id,
      name: `row ${id}`,
      key: (id * 7919) % 10_007,
      sizes: [id, 1],
    }));
    /** @type {typeof rows} */ (JSON.parse(JSON.stringify(rows))).sort((a, b) => a.key - b.key);
  }).ms;
}

/** @type {(ms: number, most: number) => { holds: boolean, text: string }} */
function inYardsticks(ms, most) {
  const unitMs = yardstickMs();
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
  fakeEnvironment,
  inYardsticks,
  report,
  scratchFolder,
  timeOf,
};
