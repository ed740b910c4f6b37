// @ts-check
// What watching costs, on eight fake GPUs, beside nvidia-ml-py and gpustat. Each measurement has a process to itself.
const { execFileSync, spawn } = require('node:child_process');
const os = require('node:os');
const path = require('node:path');
const { writeScript } = require('../test/fake-nvml/script.cjs');
const { fakeEnvironment, report } = require('./support.cjs');

const root = path.join(__dirname, '..');
const env = fakeEnvironment();
const script = env.FAKE_NVML_SCRIPT;

// Real processes, because gpustat looks each one up.
const jobs = Array.from({ length: 8 }, () => spawn('sleep', ['3600'], { stdio: 'ignore' }));
const machine = {
  devices: jobs.map(() => ({})),
  processes: jobs.map(({ pid }, device) => ({ device, pid, used: 3e9 })),
};

/** @typedef {Record<'pynvml' | 'gpustat' | 'cpuMs' | 'corePercent' | 'rssMB' | 'earlyMB' | 'lateMB' | 'idleMs' | 'watchingMs' | 'worstMs', number>} Figures */

/** @type {(command: string, args: string[], more?: object) => Figures} */
const measure = (command, args, more) =>
  JSON.parse(execFileSync(command, args, { env: { ...env, ...more }, cwd: root, encoding: 'utf8' }));
/** A driver that answers at once: the fake does not look at its script again. */
const AT_ONCE = { FAKE_NVML_FROZEN: '1' };
/** @type {(name: string, flags?: string[]) => Figures} */
const inNode = (name, flags = []) => measure(process.execPath, [...flags, 'bench/probes.cjs', name]);

try {
  console.log(`Eight fake GPUs; ${os.cpus().length} x ${os.cpus()[0]?.model}; Node ${process.version}`);
  writeScript(machine, script);

  const python = measure(
    'bash',
    ['-c', 'source scripts/conda-tools.sh >&2 && "$tools/bin/python" bench/python_readers.py'],
    AT_ONCE,
  );
  const { cpuMs } = measure(process.execPath, ['bench/probes.cjs', 'reading'], AT_ONCE);
  report(
    cpuMs < python.pynvml && cpuMs <= python.gpustat / 10,
    `CPU of a full reading: watchgpu ${cpuMs.toFixed(3)} ms, nvidia-ml-py ${python.pynvml.toFixed(3)} ms, gpustat ${python.gpustat.toFixed(2)} ms`,
  );

  const bare = inNode('bareNode');
  for (const name of ['steadyWatcher', 'noisyWatcher']) {
    const { corePercent, rssMB } = inNode(name);
    const extra = rssMB - bare.rssMB;
    report(
      corePercent < python.corePercent / 2 && extra < 15,
      `${name}: ${corePercent.toFixed(2)}% of a core (gpustat once a second: ${python.corePercent.toFixed(2)}%), ${extra.toFixed(1)} MB over bare Node`,
    );
  }

  writeScript(machine, script);
  const { earlyMB, lateMB } = inNode('millionSamples', ['--expose-gc']);
  report(
    lateMB - earlyMB < 1,
    `heap after 100,000 samples ${earlyMB.toFixed(2)} MB, after 1,000,000 ${lateMB.toFixed(2)} MB`,
  );

  writeScript({ ...machine, rules: [{ prefix: 'nvmlDeviceGetMemoryInfo', delayMs: 40 }] }, script);
  const { idleMs, watchingMs, worstMs } = inNode('loopDelay');
  report(
    watchingMs < idleMs + 1 && worstMs < 40,
    `1 ms timer at p99: idle ${idleMs.toFixed(2)} ms, with 40 ms driver calls ${watchingMs.toFixed(2)} ms (worst ${worstMs.toFixed(1)} ms)`,
  );
} finally {
  for (const job of jobs) job.kill();
}
