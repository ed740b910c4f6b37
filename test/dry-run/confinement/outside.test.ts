import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { withLandlock } from './kernel';
import { confined, folderOf, PYTHONPATH } from './support';

let connections = 0;
const tracker = createServer((socket) => socket.destroy(void connections++));
const port = () => (tracker.address() as AddressInfo).port;
beforeAll(() => once(tracker.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => once(tracker.close(), 'close'));

test("trackers and GPUs are off whatever the script asks for, and Python reaches only the run's own servers", async () => {
  const cwd = folderOf({
    'wandb.py': 'def init(**options): print(options)',
    'train.py': `import os, socket, wandb
wandb.init(project="p", mode="online")
print([os.environ.get(name) for name in ("WANDB_MODE", "CUDA_VISIBLE_DEVICES", "MLFLOW_RUN_ID", "MINE")])
print(os.environ["MLFLOW_TRACKING_URI"].startswith("file://" + os.environ["WATCHGPU_SCRATCH"]))
own = socket.create_server(("127.0.0.1", 0))
socket.create_connection(own.getsockname())
socket.create_connection(("127.0.0.1", ${port()}))`,
  });
  const given = { WANDB_MODE: 'online', CUDA_VISIBLE_DEVICES: '0', MLFLOW_RUN_ID: 'abc', MINE: 'kept' };
  const { tail } = await confined(['python3', '-u', 'train.py'], { cwd, env: () => ({ PYTHONPATH, ...given }) });
  expect(tail).toMatch(/^\{'project': 'p', 'mode': 'disabled'\}\n\['disabled', '', None, 'kept'\]\nTrue\n/);
  expect(tail).toMatch(/"[^"]*train.py", line 7[^]*A dry run has no network/);
  expect(connections).toBe(0);
});

withLandlock(4)('nor does another program reach a server that was there before', async () => {
  const script = `import socket; socket.create_connection(("127.0.0.1", ${port()}))`;
  expect((await confined(['python3', '-IS', '-c', script])).tail).toMatch(/PermissionError/);
  expect(connections).toBe(0);
});

test.each([['docker run image'], ['env A=/b nohup /usr/bin/sbatch job.sh']])('"%s" is refused', async (line) => {
  // With no PATH and these made-up paths, nothing could start even if it were not.
  const ran = confined(line.replace('/usr/bin', folderOf({})).split(' '), { env: () => ({ PATH: folderOf({}) }) });
  await expect(ran).rejects.toThrow(/cannot go through (docker|sbatch): the job would start out of its reach/);
});

test('so is one that a script calls', async () => {
  const folder = folderOf({});
  writeFileSync(join(folder, 'srun'), '#!/bin/sh\necho submitted', { mode: 0o755 });
  const env = () => ({ PATH: `${folder}:${process.env.PATH}` });
  const end = await confined(['sh', '-c', 'srun train.py'], { env });
  expect(end).toMatchObject({ exitCode: 1, tail: expect.stringMatching(/^A dry run cannot go through srun/) });
});
