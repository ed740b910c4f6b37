import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { nameChecker } from '../../lib/telemetry/process-names';
import { scratchFolder } from '../support/scratch';

const [HOST, CONTAINER] = ['pid:[4026531836]', 'pid:[4026532744]'];

function machine(namespace: string) {
  const root = scratchFolder();
  mkdirSync(join(root, 'proc/self/ns'), { recursive: true });
  symlinkSync(namespace, join(root, 'proc/self/ns/pid'));
  /** `files` is null for another user's process. */
  function add(pid: number, files: string[] | null, leader = pid) {
    const folder = join(root, `proc/${pid}`);
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(files ? join(folder, 'fd') : folder, { recursive: true });
    writeFileSync(join(folder, 'status'), `Name:\tlocal\nTgid:\t${leader}\n`);
    files?.forEach((file, fd) => symlinkSync(file, join(folder, `fd/${fd}`)));
  }
  const check = nameChecker(root);
  return { add, nameOf: (pid: number) => check({ pid, name: 'local', kind: 'compute', usedBytes: 1 }).name };
}

test.each([
  ['has not opened a GPU', ['/dev/null', '/data/dev/nvidia0'], 7, null],
  ['cannot be looked into', null, 7, null],
  ['is a thread of a process on the GPU', ['/dev/nvidiactl'], 6, null],
  ['has the driver open', ['/dev/null', '/dev/nvidiactl'], 7, 'local'],
  ["has WSL2's driver open", ['/dev/dxg'], 7, 'local'],
])('in a container, the local process of a listed PID %s', (_, files, leader, name) => {
  const { add, nameOf } = machine(CONTAINER);
  add(7, files, leader);
  expect(nameOf(7)).toBe(name);
});

test('a name that no local process can have lent is kept', () => {
  expect(machine(CONTAINER).nameOf(7)).toBe('local');
});

test("on the host the driver's PIDs are ours, also those of other users", () => {
  const { add, nameOf } = machine(HOST);
  add(7, null);
  expect(nameOf(7)).toBe('local');
});

test('a name stays withheld after the process that lent it has gone', () => {
  const { add, nameOf } = machine(CONTAINER);
  add(7, []);
  nameOf(7);
  add(7, ['/dev/nvidiactl']);
  expect(nameOf(7)).toBeNull();
});
