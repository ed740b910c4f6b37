import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runJob } from '../../lib';
import { GiB } from '../../lib/contract/units';
import { mockNvml } from '../../lib/testing';
import { confined, project, snapshot } from '../dry-run/confinement/support';

const PYTHON = process.env.WATCHGPU_PYTHON!;

test('native libraries write, read back and share memory, and no file changes', async () => {
  const { tail, exitCode } = await confined([PYTHON, join(__dirname, '../dry-run/confinement/native_libraries.py')]);
  expect(tail).toContain(
    [
      'tensor([1., 1., 1.]) tensor([1., 1., 1.])',
      "{'w': tensor([1., 1., 1.])}",
      'tensor([1., 1., 1.])',
      '0',
      '[ 0 98 98 98]',
      '[tensor([1]), tensor([2])]',
      '[tensor([1]), tensor([2])]',
    ].join('\n'),
  );
  expect(exitCode).toBe(0);
});

test("auto sizes a script of the user's own by a dry run", async () => {
  const cwd = project();
  const script = `import os, shutil, sys
if "WATCHGPU_SCRATCH" not in os.environ: sys.exit()
import torch
shutil.rmtree("out")
model = torch.nn.Sequential(torch.nn.Conv2d(1, 256, 1), torch.nn.ReLU()).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.1)
while True:
    model(torch.zeros(int(sys.argv[1]), 1, 256, 256).cuda()).sum().backward()
    optimizer.step(); optimizer.zero_grad()`;
  writeFileSync(join(cwd, 'train.py'), script);
  const [before, source] = [snapshot(cwd), mockNvml({ gpus: [{ name: 'Tesla T4', totalBytes: 15 * GiB }] })];
  const job = { command: PYTHON, args: ['-B', 'train.py', '{batch}'], cwd };
  const { outcome, attempts } = await runJob({ ...job, source, batchSize: 'auto', onEvent: () => {} });
  expect([outcome, snapshot(cwd)]).toEqual(['succeeded', before]);
  // A sample's activation is 64 MiB, and two or three of that size are alive at the peak.
  expect(attempts[0].batchSize).toBeGreaterThan(60);
  expect(attempts[0].batchSize).toBeLessThan(120);
});
