import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { GiB, KiB } from '../../lib/contract/units';
import { jobProbe } from '../../lib/telemetry/job-probe';
import { scratchFolder } from '../support/scratch';

const status = (parent: number) =>
  `Name:\tpython\nPPid:\t${parent}\nRssAnon:\t 1000 kB\nRssFile:\t 9999 kB\nRssShmem:\t 24 kB\n`;

function machine(files: Record<string, string | number> = {}) {
  const root = scratchFolder();
  const write = (more: typeof files) => {
    for (const [path, content] of Object.entries(more)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), `${content}\n`);
    }
  };
  write({
    'proc/meminfo': `MemTotal: ${(64 * GiB) / KiB} kB\nMemFree: 1 kB\nMemAvailable: ${(40 * GiB) / KiB} kB`,
    ...Object.fromEntries(
      Object.entries({ 1: 0, 5: 60, 50: 1, 60: 50, 70: 1 }).map(([pid, parent]) => [
        `proc/${pid}/status`,
        status(parent),
      ]),
    ),
    ...files,
  });
  return {
    probe: jobProbe(50, root),
    write,
    end: (pid: number) => rmSync(join(root, `proc/${pid}`), { recursive: true }),
  };
}

test('adds up the job and its descendants, without mapped files', () => {
  expect(machine().probe()).toEqual({
    pids: new Set([5, 50, 60]),
    ram: { usedBytes: 3 * 1024 * KiB, freeBytes: 40 * GiB, limit: 'machine' },
  });
});

test('keeps an orphan, and does not adopt a stranger that gets the PID later', () => {
  const { probe, write, end } = machine();
  probe();
  [50, 60].forEach(end);
  write({ 'proc/5/status': status(1) });
  expect(probe().pids).toEqual(new Set([5]));
  end(5);
  probe();
  write({ 'proc/50/status': status(1) });
  expect(probe()).toBeNull();
});

test.each([
  [
    'v2, on an ancestor',
    {
      'proc/50/cgroup': '0::/jobs/a',
      'sys/fs/cgroup/jobs/a/memory.max': 'max',
      'sys/fs/cgroup/jobs/memory.max': 8 * GiB,
      'sys/fs/cgroup/jobs/memory.current': 7 * GiB,
      'sys/fs/cgroup/jobs/memory.stat': `inactive_file ${GiB}\nactive_file ${GiB}`,
    },
  ],
  [
    'v1, on the root of a container’s mount',
    {
      'proc/50/cgroup': '5:cpu:/x\n4:memory:/docker/abc',
      'sys/fs/cgroup/memory/memory.limit_in_bytes': 8 * GiB,
      'sys/fs/cgroup/memory/memory.usage_in_bytes': 7 * GiB,
      'sys/fs/cgroup/memory/memory.stat': `inactive_file 5\ntotal_inactive_file ${2 * GiB}`,
    },
  ],
])('takes a cgroup limit (%s), with the page cache as free', (_name, files) => {
  expect(machine(files).probe().ram).toMatchObject({ freeBytes: 3 * GiB, limit: 'cgroup' });
});

test('without /proc, knows only the PID', () => {
  expect(jobProbe(50, scratchFolder())()).toEqual({ pids: new Set([50]), ram: null });
});
