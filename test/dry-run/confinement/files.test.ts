import { execFileSync } from 'node:child_process';
import { readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { runConfined } from '../../../lib/dry-run/confined';
import { withLandlock } from './kernel';
import { confined, folderOf, project, PYTHONPATH } from './support';

const HABITS = ['python3', '-B', '-u', join(__dirname, 'habits.py')];

async function expectSameAsBare(command: string[]) {
  const env = { ...process.env, PYTHONDONTWRITEBYTECODE: '1' };
  const bare = execFileSync(command[0], command.slice(1), { cwd: project(), env, encoding: 'utf8' });
  let output = '';
  const end = await confined(command, { onOutput: (text) => (output += text) });
  expect(output).toBe(bare);
  expect(end.exitCode).toBe(0);
  return end;
}

function onSystem(platform: string) {
  const real = Object.getOwnPropertyDescriptor(process, 'platform')!;
  Object.defineProperty(process, 'platform', { value: platform });
  return () => void Object.defineProperty(process, 'platform', real);
}

test.each(['usual', 'random'])(
  'a script sees what it would see unconfined, and changes nothing: %s calls',
  async (kind) => {
    await expectSameAsBare([...HABITS, kind]);
  },
);

test('with no Landlock it says so, and Python still changes nothing', async () => {
  const restore = onSystem('darwin');
  const { warnings } = await expectSameAsBare([...HABITS, 'usual']).finally(restore);
  expect(warnings).toEqual([expect.stringMatching(/no Landlock.*cannot guarantee/)]);
});

test('the warning comes before the command starts, so that its listener can refuse', async () => {
  const [restore, cwd] = [onSystem('darwin'), project()];
  const onWarning = () => {
    throw new Error('refused');
  };
  const ran = runConfined({ command: 'rm', args: ['config.json'], cwd, onWarning }, () => {});
  await expect(ran.finally(restore)).rejects.toThrow('refused');
  expect(readFileSync(join(cwd, 'config.json'), 'utf8')).toBe('{}');
});

withLandlock()('a shell script in front of Python runs as usual, and changes nothing', async () => {
  const script = `set -e
    rm -rf out; mkdir -p out/run/logs
    cp -r data out/run/; mv config.json out/run/
    echo started > out/run/logs/shell; echo more >> data/a
    touch data/b; chmod 600 data/b; sed -i s/b/c/ data/b
    python3 -c 'import glob; print(sorted(glob.glob("*/*/*/*")), open("data/b").read())' | tee out/run/logs/python
    cat out/run/logs/shell out/run/logs/python data/a`;
  expect((await expectSameAsBare(['sh', '-c', script])).warnings).toEqual([]);
});

withLandlock()('native code changes nothing, whether its call is redirected or denied', async () => {
  const script = `import ctypes
c = ctypes.CDLL(None)
print(c.write(c.open(b"data/a", 1), b"X", 1), c.unlink(b"out/best.pt"), c.rename(b"out", b"gone"), c.mkdir(b"new", 0o777))
print(c.truncate(b"data/b", 0), c.link(b"data/b", b"data/c"), c.mkfifo(b"pipe", 0o666))
c.chmod(b"data/b", 0), c.utimes(b"data/b", None)`;
  expect((await confined(['python3', '-IS', '-c', script])).tail).toBe('1 0 0 0\n-1 -1 -1\n');
});

test('a huge file is moved and replaced without a copy, and not opened for an update', async () => {
  const cwd = folderOf({ 'out/huge': '' });
  truncateSync(join(cwd, 'out/huge'), 2 ** 31);
  const script = `import os
os.rename("out", "old"); print(os.path.getsize("old/huge"))
try: open("old/huge", "a")
except OSError as error: print(error)
open("old/huge", "w"); print(os.path.getsize("old/huge"))`;
  const options = { command: 'python3', args: ['-c', script], cwd, env: () => ({ PYTHONPATH }) };
  expect(await runConfined(options, ({ tail }) => tail)).toMatch(/^2147483648\n.*over 1 GiB.*'old\/huge'\n0\n$/);
  expect(statSync(join(cwd, 'out/huge')).size).toBe(2 ** 31);
});
