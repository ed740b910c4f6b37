// What a program run on a fake machine is handed.
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const PACKAGE = path.resolve(__dirname, '../../.build/windows/Program Files (x86)/watchgpu');
const FAMILY = path.join(__dirname, 'family.cjs');
const PATIENCE_MS = 60_000;

async function until(holds) {
  for (const start = Date.now(); !holds(); await sleep(25)) {
    if (Date.now() - start > PATIENCE_MS) throw new Error(`This never held: ${holds}`);
  }
}

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

async function pidOf(name, folder = '.') {
  const file = path.join(folder, `${name}.pid`);
  await until(() => fs.existsSync(file));
  return Number(fs.readFileSync(file));
}

/** Runs a job in silence, and adds what it printed to the result. */
async function runCaught({ isTTY, ...options }) {
  const stdout = Object.assign(new (require('node:stream').PassThrough)({ encoding: 'utf8' }), { isTTY });
  let output = '';
  stdout.on('data', (text) => (output += text));
  const result = await require(PACKAGE).runJob({ stdin: 'ignore', stdout, stderr: stdout, onEvent() {}, ...options });
  return { ...result, output };
}

const tools = { PACKAGE, FAMILY, MiB: 2 ** 20, GiB: 2 ** 30, fs, until, isAlive, pidOf, runCaught };
const load = () => ({
  ...require(PACKAGE),
  ...tools,
  ...require('node:events'),
  ...require('../fake-nvml/script.cjs'),
});

module.exports = { ...tools, load };
