// @ts-check
// One forecast pass over a simulated fleet, from HTTP requests to verdicts. The pass has a process to itself.
const { execFile } = require('node:child_process');
const os = require('node:os');
const { promisify } = require('node:util');
const { xoroshiro128plus, unsafeUniformIntDistribution } = require('pure-rand');
const { CAPACITY_MIB, listen, replyOf, simulatedGpu } = require('../test/prometheus/stand-in.cjs');
const { inYardsticks, report } = require('./support.cjs');

const GPUS = 10_000;
const POINTS = 288;
const MOST_YARDSTICKS = 250;
const MOST_MB = 500;

const generator = xoroshiro128plus(1);
/** @type {(least: number, most: number) => number} */
const between = (least, most) => unsafeUniformIntDistribution(least, most, generator);

/**
 * Each gives a GPU's MiB by step. Noise and growth cost the forecast most, so no GPU here is idle.
 * @type {Record<string, () => (step: number) => number>}
 */
const SHAPES = {
  flat() {
    const level = between(2000, 15_500);
    return () => level;
  },
  noisy() {
    const level = between(8000, 15_000);
    return () => level + between(0, 400);
  },
  'one jump'() {
    const [level, at] = [between(8000, 14_000), between(1, POINTS - 1)];
    return (step) => level + (step < at ? 0 : 1000) + between(0, 40);
  },
  sawtooth() {
    const [level, period] = [between(8000, 14_000), between(3, 6)];
    return (step) => level + 200 * (step % period);
  },
  leaking() {
    const [rate, stepsLeft] = [between(10, 25), between(40, 200)];
    return (step) => CAPACITY_MIB - rate * (POINTS + stepsLeft - step) + between(0, 100);
  },
};

/** @type {(url: string) => Promise<void>} */
async function measure(url) {
  const { devices } = await require('watchgpu').forecastFleet({ url });
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  const figures = {
    seconds: process.uptime(),
    cpuSeconds: (userCPUTime + systemCPUTime) / 1e6,
    megabytes: (maxRSS * 1024) / 1e6,
    points: devices.reduce((total, device) => total + device.points, 0),
    warned: devices.map((device) => device.level !== 'ok'),
  };
  console.log(JSON.stringify(figures));
}

async function main() {
  const shapes = Object.entries(SHAPES);
  const gpus = Array.from({ length: GPUS }, (_, index) => {
    const usedAt = /** @type {(typeof shapes)[0]} */ (shapes[index % shapes.length])[1]();
    return simulatedGpu(
      index,
      Uint16Array.from({ length: POINTS }, (_, step) => usedAt(step)),
    );
  });
  // A first pass renders the replies, so that the measured one does not wait for this stand-in to do it.
  /** @type {Map<string, Buffer>} */
  const replies = new Map();
  const server = await listen(({ form }, response) => {
    const key = String(form);
    if (!replies.has(key)) replies.set(key, Buffer.from(JSON.stringify(replyOf(gpus, form))));
    response.end(replies.get(key));
  });
  const pass = () => promisify(execFile)(process.execPath, [__filename, server.url]);
  const { stdout } = await pass().then(pass).finally(server.close);

  /** @type {{ seconds: number, cpuSeconds: number, megabytes: number, points: number, warned: boolean[] }} */
  const { seconds, cpuSeconds, megabytes, points, warned } = JSON.parse(stdout);
  const time = inYardsticks(1000 * seconds, MOST_YARDSTICKS);
  const holds = time.holds && megabytes < MOST_MB && points === GPUS * POINTS;
  const replyMB = [...replies.values()].reduce((bytes, reply) => bytes + reply.length, 0) / 1e6;
  console.log(`${GPUS} simulated GPUs; ${os.cpus().length} x ${os.cpus()[0]?.model}; Node ${process.version}`);
  report(
    holds,
    `a pass over ${points} points in ${replies.size} replies (${replyMB.toFixed(0)} MB): ` +
      `${seconds.toFixed(2)} s, ${cpuSeconds.toFixed(2)} s of CPU, ${megabytes.toFixed(0)} MB at most; ${time.text}`,
  );
  for (const [i, [name]] of shapes.entries()) {
    const ofShape = warned.filter((_, index) => index % shapes.length === i);
    console.log(`       simulated, ${name}: warned of ${ofShape.filter(Boolean).length} of ${ofShape.length}`);
  }
}

void (process.argv[2] ? measure(process.argv[2]) : main());
