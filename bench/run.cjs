// @ts-check
// What `watchgpu run` adds to a job, on a fake GPU.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { median } = require('simple-statistics');
const { CLI, fakeEnvironment, inYardsticks, report } = require('./support.cjs');

const env = fakeEnvironment();
/** 250 MB of progress lines, no faster than 50 MB/s, in writes that block. It prints how long that took. */
const PRINTER = `
  const line = '      3/299      11.2G    0.0412    0.0633    0.0121        142        640:  40%|####      | 2800/7000 [03:12<10:41]\\n';
  const block = Buffer.from(line.repeat(500)), nap = new Int32Array(new SharedArrayBuffer(4)), start = performance.now();
  for (let bytes = 0; bytes < 250e6; bytes += block.length) {
    Atomics.wait(nap, 0, 0, bytes / 50e3 - (performance.now() - start));
    fs.writeFileSync(1, block);
  }
  fs.writeSync(2, 'took ' + (performance.now() - start) + '\\n');`;

/** @type {(words: string[]) => Promise<{ ms: number, stderr: string }>} */
async function timed([command = '', ...args]) {
  const start = performance.now();
  const child = spawn(command, args, { env });
  let stderr = '';
  child.stdout.resume();
  child.stderr.on('data', (data) => (stderr += data));
  const [code] = await once(child, 'close');
  if (code !== 0) throw new Error(stderr);
  return { ms: performance.now() - start, stderr };
}

/** Medians, alone and wrapped, taken in turns. @type {(job: string[], flags: string[], rounds: number, figure: (run: { ms: number, stderr: string }) => number) => Promise<[number, number]>} */
async function compare(job, flags, rounds, figure) {
  /** @type {[number[], number[]]} */
  const [alone, wrapped] = [[], []];
  for (let round = 0; round < rounds; round++) {
    alone.push(figure(await timed(job)));
    wrapped.push(figure(await timed([process.execPath, CLI, 'run', ...flags, '--', ...job])));
  }
  return [median(alone), median(wrapped)];
}

async function main() {
  const kinds = {
    'of unknown size': [],
    'with a lease': ['--free', '1GiB'],
    'estimated as yolov5s': ['--model', 'yolov5s', '--batch-size', '16'],
  };
  for (const [kind, flags] of Object.entries(kinds)) {
    const [alone, wrapped] = await compare(['sleep', '0.5'], flags, 9, ({ ms }) => ms);
    const { holds, text } = inYardsticks(wrapped - alone, 15);
    report(holds, `wrapping a job ${kind} adds ${(wrapped - alone).toFixed(0)} ms, Node's start included: ${text}`);
  }
  const printer = [process.execPath, '-e', PRINTER];
  const [alone, wrapped] = await compare(printer, [], 3, ({ stderr }) => Number(/took (\S+)/.exec(stderr)?.[1]));
  report(wrapped <= 1.1 * alone, `a job that prints 50 MB/s is slowed by ${(100 * (wrapped / alone - 1)).toFixed(1)}%`);
}

void main();
