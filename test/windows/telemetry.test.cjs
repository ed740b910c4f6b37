const assert = require('node:assert/strict');
const { copyFileSync } = require('node:fs');
const { assertSampleContract } = require('../support/sample-contract.cjs');
const { FAMILY, MiB } = require('./child-tools.cjs');
const { test } = require('./support.cjs');

async function readAndWatch({ readGpus, watchGpu, once }) {
  const watcher = watchGpu({ intervalMs: 100 });
  const [watched] = await once(watcher, 'sample');
  await watcher.stop();
  return [...(await readGpus()), watched];
}

for (const source of ['nvml', 'nvidia-smi']) {
  test(`samples through ${source} keep the contract`, async (machine) => {
    machine.script({ processes: [{ pid: 4000, name: 'C:\\Program Files\\python.exe' }] });
    const samples = await machine.run(readAndWatch, { withoutAddon: source === 'nvidia-smi' });
    assert.equal(samples.length, 2);
    for (const sample of samples) {
      assertSampleContract(sample);
      assert.deepEqual([sample.source, sample.usedBytes, sample.freeBytes], [source, 4000 * MiB, 12_000 * MiB]);
    }
    assert.deepEqual(samples[0].processes, [
      { pid: 4000, name: 'C:\\Program Files\\python.exe', kind: 'compute', usedBytes: null },
    ]);
  });
}

test('the addon loads in a program that is not named node.exe, as in Electron', async (machine) => {
  const node = machine.path('electron.exe');
  copyFileSync(process.execPath, node);
  const [sample] = await machine.run(({ readGpus }) => readGpus(), { node });
  assert.equal(sample.source, 'nvml');
});

test('doctor and status work', async (machine) => {
  const [doctor, status] = await Promise.all([machine.cli(['doctor']).ended, machine.cli(['status']).ended]);
  assert.deepEqual([doctor.code, status.code], [0, 0]);
  assert.match(doctor.stdout, /win32-x64[^]*The addon is loaded[^]*version 580\.82/);
  assert.match(status.stdout, /Fake T4/);
});

test("pid covers a job's descendants and their RAM, also once their parent has gone", async (machine) => {
  machine.spawn([FAMILY, 'leader', 'middle', 'worker']);
  await machine.pidOf('worker');
  const [together, orphaned] = await machine.run(async ({ watchGpu, pidOf, until, isAlive, once, fs }) => {
    const watcher = watchGpu({ pid: await pidOf('leader'), intervalMs: 100 });
    const ram = () => watcher.status()[0]?.hostRam;
    await until(ram);
    const together = ram();
    for (const name of ['leader', 'middle']) {
      const pid = await pidOf(name);
      fs.writeFileSync(`${name}.end`, '');
      await until(() => !isAlive(pid));
    }
    // Processes are listed anew within these.
    for (let samples = 0; samples < 8; samples++) await once(watcher, 'sample');
    const orphaned = ram();
    fs.writeFileSync('worker.end', '');
    await until(() => ram() === null);
    await watcher.stop();
    return [together, orphaned];
  });
  assert.ok(orphaned.usedBytes < together.usedBytes);
  for (const { usedBytes, freeBytes, limit } of [together, orphaned]) {
    assert.ok(usedBytes > 300 * MiB && usedBytes < 1000 * MiB, `${usedBytes}`);
    assert.ok(freeBytes > 0);
    assert.equal(limit, 'machine');
  }
});

test('without the addon, host RAM is unknown', async (machine) => {
  const program = async ({ watchGpu, once }) => {
    const watcher = watchGpu({ pid: process.pid, intervalMs: 100 });
    await once(watcher, 'sample');
    const [{ hostRam }] = watcher.status();
    await watcher.stop();
    return { hostRam };
  };
  assert.deepEqual(await machine.run(program, { withoutAddon: true }), { hostRam: null });
});

test('the live view ends with the process that it follows', async (machine) => {
  machine.spawn([FAMILY, 'leader']);
  const pid = await machine.pidOf('leader');
  const view = machine.cli(['--json', '--interval', '100', '--pid', `${pid}`]);
  view.stdout.once('data', () => machine.write('leader.end', ''));
  const { code, stderr } = await view.ended;
  assert.deepEqual([code, stderr.includes(`Process ${pid} has ended.`)], [0, true]);
});
