import { execFileSync, fork, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { GiB } from '../../../lib/contract/units';
import { entryLine, parseEntry } from '../../../lib/admission/entry';
import { writeScript } from '../../fake-nvml/script.cjs';
import { fakeEnvironment, onFake } from '../../support/fake';
import { scratchFolder } from '../../support/scratch';

const FIXTURE = fs.readFileSync(join(__dirname, 'fixtures/ledger-v1.jsonl'), 'utf8');
const CARD = { total: 16 * GiB, reserved: 0, used: 0 };
const [GPU, FULL] = ['GPU-fake-0', 'timed-out'];
const size = (gibibytes) => ({ freeBytes: gibibytes * GiB });

let env, ledger;
const children = [];

beforeEach(() => {
  ledger = scratchFolder();
  env = fakeEnvironment({ devices: [CARD], env: { WATCHGPU_LEDGER: ledger, CUDA_VISIBLE_DEVICES: undefined } });
});
afterEach(() => Promise.all(children.splice(0).map(kill)));

async function kill(child) {
  if (child.kill('SIGKILL')) await once(child, 'exit');
}

function holder(more = {}) {
  const child = fork(join(__dirname, 'holder.cjs'), { env: { ...env, ...more }, execArgv: ['--no-warnings'] });
  children.push(child);
  const ask = async (...message) => (child.send(message), (await once(child, 'message'))[0].value);
  return Object.assign(ask, { child });
}

function job(command = 'sleep', args = ['120']) {
  children.push(spawn(command, args, { detached: true }));
  return children.at(-1);
}

function allocate(pid, gibibytes) {
  const used = gibibytes * GiB;
  writeScript({ devices: [{ ...CARD, used }], processes: [{ device: 0, pid, used }] }, env.FAKE_NVML_SCRIPT);
}

const pagePath = () => join(ledger, `leases-${randomUUID()}.jsonl`);

function writePage(text, ageSeconds = 0) {
  const [path, time] = [pagePath(), Date.now() / 1000 - ageSeconds];
  fs.writeFileSync(path, text);
  fs.utimesSync(path, time, time);
  return path;
}

describe('between processes', () => {
  test('a lease counts once, before and after its job has taken the memory, until it is released', async () => {
    const [a, b, { pid }] = [holder(), holder(), job()];
    expect(await a('take', size(10))).toBe(GPU);
    expect(await b('take', size(7))).toBe(FULL);
    await a('attach', pid);
    allocate(pid, 10);
    expect([await b('take', size(7)), await b('take', size(6))]).toEqual([FULL, GPU]);
    await b('release');
    allocate(pid, 0);
    expect(await b('take', size(7))).toBe(FULL);
    await a('release');
    expect(await b('take', size(16))).toBe(GPU);
  });

  test('of those who ask at the same moment for the whole GPU, one gets it', async () => {
    const holders = [holder(), holder(), holder(), holder()];
    for (let round = 0; round < 40; round++) {
      const answers = await Promise.all(holders.map((ask) => ask('take', size(16))));
      expect(answers.toSorted()).toEqual([GPU, FULL, FULL, FULL]);
      await holders[answers.indexOf(GPU)]('release');
    }
  });

  test("a dead holder's lease and place in the queue lapse, and its page is removed", async () => {
    const [a, b] = [holder(), holder()];
    await a('take', size(10));
    await a('queue', size(16));
    expect(await b('take', size(1))).toBe(FULL);
    await kill(a.child);
    expect(await b('take', size(16))).toBe(GPU);
    expect(await b('take', size(1))).toBe(FULL);
    await b('release');
    expect(fs.readdirSync(ledger)).toEqual([]);
  });

  test('an orphaned job keeps its room until it ends', async () => {
    const [a, b, orphan] = [holder(), holder(), job()];
    await a('take', size(10));
    await a('attach', orphan.pid);
    await kill(a.child);
    expect(await b('take', size(7))).toBe(FULL);
    await kill(orphan);
    expect(await b('take', size(7))).toBe(GPU);
  });

  test('so does a worker that outlives its launcher too', async () => {
    const [a, b, launcher] = [holder(), holder(), job('sh', ['-c', 'sleep 120 & echo $!; wait'])];
    const worker = Number(await once(launcher.stdout, 'data'));
    try {
      await a('take', size(10));
      await a('attach', launcher.pid);
      allocate(worker, 1);
      await Promise.all([kill(a.child), kill(launcher)]);
      expect([await b('take', size(7)), await b('take', size(6))]).toEqual([FULL, GPU]);
    } finally {
      process.kill(worker);
    }
  });

  test('a silent holder keeps its lease, but a later process with its PID does not inherit it', async () => {
    const [a, b] = [holder(), holder()];
    await a('take', size(10));
    const text = fs.readFileSync(join(ledger, fs.readdirSync(ledger)[0]), 'utf8');
    await a('release');
    const page = writePage(text, 3600);
    expect(await b('take', size(7))).toBe(FULL);
    fs.writeFileSync(page, text.replace(/"start":"\d+"/, '"start":"1"'));
    expect(await b('take', size(7))).toBe(GPU);
  });

  test('a lease does not keep its process alive', async () => {
    const program = async ({ waitForGpu }) => (await waitForGpu({ freeBytes: 1, env: {} })).env;
    const machine = { env: { WATCHGPU_LEDGER: ledger } };
    expect(await onFake(machine, program)).toEqual({ CUDA_VISIBLE_DEVICES: GPU });
  });
});

describe('the format', () => {
  test('version 1 is read, and written back the same', () => {
    expect(FIXTURE.trim().split('\n').map(parseEntry).map(entryLine).join('')).toBe(FIXTURE);
  });

  test('a page from another container counts while it is fresh', async () => {
    const [a, page] = [holder(), writePage(FIXTURE)];
    expect(await a('take', size(7))).toBe(FULL);
    fs.rmSync(page);
    writePage(FIXTURE, 180);
    expect(await a('take', size(7))).toBe(GPU);
  });

  test('a claim that is never confirmed counts, and does not keep a caller from timing out', async () => {
    writePage(FIXTURE.replace('"isTentative":false', '"isTentative":true'));
    expect(await holder()('take', size(7))).toBe(FULL);
  });

  test('damaged lines, other versions and other files are passed over and left alone', async () => {
    const [lease] = FIXTURE.split('\n');
    writePage(`{"version":1,"id\n${lease.replace('"bytes":10737418240', '"bytes":-1e12')}\nnull\n${lease}\n`);
    writePage(lease.replace('"version":1', '"version":2'));
    fs.writeFileSync(join(ledger, 'notes.txt'), lease);
    fs.symlinkSync(join(ledger, 'notes.txt'), pagePath());
    fs.mkdirSync(pagePath());
    execFileSync('mkfifo', [pagePath()]);
    const [a, before] = [holder(), fs.readdirSync(ledger)];
    expect([await a('take', size(7)), await a('take', size(6))]).toEqual([FULL, GPU]);
    await a('release');
    expect(fs.readdirSync(ledger)).toEqual(before);
  });
});

describe('the folder', () => {
  const byDefault = () => holder({ WATCHGPU_LEDGER: undefined, TMPDIR: ledger });
  const defaultFolder = () => join(ledger, `watchgpu-leases-${process.geteuid()}`);

  test("is by default this user's alone", async () => {
    expect([await byDefault()('take', size(10)), await byDefault()('take', size(10))]).toEqual([GPU, FULL]);
    expect(fs.statSync(defaultFolder()).mode & 0o777).toBe(0o700);
  });

  test.each([
    ['a link', (folder) => fs.symlinkSync(scratchFolder(), folder)],
    ['open to others', (folder) => (fs.mkdirSync(folder), fs.chmodSync(folder, 0o777))],
  ])('is not used if the default one is %s: leases then hold within the process', async (_, prepare) => {
    prepare(defaultFolder());
    const a = byDefault();
    expect([await a('take', size(10)), await a('take', size(10))]).toEqual([GPU, FULL]);
    expect(await a('warnings')).toEqual(['ledger-failed']);
    expect(fs.readdirSync(defaultFolder())).toEqual([]);
  });

  test('is an error if it was chosen and cannot be used', async () => {
    expect(await holder()('take', { ...size(1), ledger: writePage('') })).toBe('ledger-failed');
  });

  test('is made again after a cleaner has removed it', async () => {
    const a = holder();
    await a('take', size(5));
    // It resolves once the page is written, so the folder does not vanish in mid-write.
    await a('attach', job().pid);
    fs.rmSync(ledger, { recursive: true });
    expect(await a('take', size(5))).toBe(GPU);
    expect(await holder()('take', size(7))).toBe(FULL);
  });

  (process.geteuid() === 0 ? test : test.skip)('can be shared by users, whatever their umask', async () => {
    const shared = fs.mkdtempSync(join(tmpdir(), 'watchgpu-shared-'));
    try {
      fs.chmodSync(shared, 0o1777);
      const [a, b] = [holder({ WATCHGPU_LEDGER: shared }), holder({ WATCHGPU_LEDGER: shared })];
      await Promise.all([a('become', 60_001), b('become', 60_002)]);
      expect([await a('take', size(10)), await b('take', size(10))]).toEqual([GPU, FULL]);
      await kill(a.child);
      expect(await b('take', size(10))).toBe(GPU);
    } finally {
      // The last holder may still be writing.
      await fs.promises.rm(shared, { recursive: true, maxRetries: 5 });
    }
  });
});
