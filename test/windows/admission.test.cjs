const assert = require('node:assert/strict');
const { readdirSync, readFileSync } = require('node:fs');
const { FAMILY, isAlive, PACKAGE, until } = require('./child-tools.cjs');
const { test } = require('./support.cjs');

/** Keeps most of the card, for the job `pid` if there is one, until `release` appears. */
async function hold({ waitForGpu, GiB, fs, until }, pid) {
  const lease = await waitForGpu({ freeBytes: 8 * GiB });
  if (pid) await lease.attach(pid);
  fs.writeFileSync('holder.next', `${process.pid}`);
  fs.renameSync('holder.next', 'holder.pid');
  await until(() => fs.existsSync('release'));
  await lease.release();
}

async function isAdmitted({ waitForGpu, GiB }) {
  try {
    await (await waitForGpu({ freeBytes: 8 * GiB, timeoutMs: 0 })).release();
    return true;
  } catch (error) {
    if (error.code !== 'timed-out') throw error;
    return false;
  }
}

async function kill(child) {
  child.kill();
  await child.ended;
}

for (const withoutAddon of [false, true]) {
  test(`a process waits for the lease of another ${withoutAddon ? 'that has no' : 'with the'} addon`, async (machine) => {
    const holder = machine.start(hold, { withoutAddon });
    await machine.pidOf('holder');
    const reasons = await machine.run(async ({ waitForGpu, GiB, fs }) => {
      const reasons = [];
      const onWait = ({ reason }) => {
        reasons.push(reason);
        fs.writeFileSync('release', '');
      };
      await (await waitForGpu({ freeBytes: 8 * GiB, onWait })).release();
      return reasons;
    });
    assert.deepEqual(reasons, ['leases']);
    assert.deepEqual(await holder.ended, { code: 0, stdout: 'null\n', stderr: '' });
  });
}

test("a dead holder's lease is free, even if a later process has its PID", async (machine) => {
  const holder = machine.start(hold);
  await machine.pidOf('holder');
  await kill(holder);
  const name = readdirSync(machine.path('watchgpu-leases-user')).find((name) => name.endsWith('.jsonl'));
  const entry = JSON.parse(readFileSync(machine.path(`watchgpu-leases-user/${name}`), 'utf8'));
  entry.holder.pid = process.pid;
  machine.write(`watchgpu-leases-user/${name}`, `${JSON.stringify(entry)}\n`);
  assert.equal(await machine.run(isAdmitted), true);
});

test("a lease lasts while its job's worker is on the GPU, after the holder and the job have gone", async (machine) => {
  const job = machine.spawn([FAMILY, 'leader', 'rank']);
  const rank = await machine.pidOf('rank');
  const holder = machine.start(hold, { input: job.pid });
  await machine.pidOf('holder');
  await Promise.all([kill(holder), kill(job)]);
  machine.script({ processes: [{ pid: rank }] });
  assert.equal(await machine.run(isAdmitted), false);

  machine.write('rank.end', '');
  await until(() => !isAlive(rank));
  machine.script({});
  assert.equal(await machine.run(isAdmitted), true);
});

test("a job's descendant that asks for a GPU draws on the job's lease", async (machine) => {
  const inner = ['run', '--free', '8GiB', '--wait', '20', '--', process.execPath, '-p', '6 * 7'];
  machine.write('inner.cmd', '@%*\r\n');
  const outer = ['run', '--free', '9GiB', '--', '.\\inner.cmd', process.execPath, `${PACKAGE}/dist/cli.js`, ...inner];
  const { code, stdout, stderr } = await machine.cli(outer).ended;
  assert.deepEqual([code, stdout.trim()], [0, '42'], stderr);
});
