// Which GPUs a job is leased and watched on, and what it is told.
import { GiB, MiB } from '../../../lib/contract/units';
import { launcherChoice } from '../../../lib/formats/device-choice';
import { runJob, type RunOptions } from '../../../lib/index';
import { mockNvml } from '../../../lib/testing';
import { train } from './support';

test.each([
  ['deepspeed --num_gpus 2 train.py', '0,1'],
  ['/venv/bin/deepspeed --no_local_rank --master_port 1234 --num_accelerators=1 --module train', '0'],
  ['conda run -n deepspeed deepspeed --include localhost:3,1 train.py', '3,1'],
  ['python -m deepspeed.launcher.runner -i localhost:2 train.py', '2'],
  ['deepspeed --include worker-0@worker-1:0 train.py', null],
  ['deepspeed --exclude=localhost:0 train.py', null],
  ['deepspeed --num_nodes 2 train.py', null],
  ['accelerate launch --gpu_ids 1,2 train.py', '1,2'],
  ['env A=b CUDA_VISIBLE_DEVICES=1 python train.py', '1'],
  ['deepspeed train.py --num_gpus 2', undefined],
  ['deepspeed --module train --include data', undefined],
  ['python train.py --strategy deepspeed --num_gpus 2', undefined],
  ['accelerate launch --gpu_ids all train.py', undefined],
  ['env make CUDA_VISIBLE_DEVICES=1', undefined],
])('%s picks %j', (line, list) => expect(launcherChoice(line.split(' '))?.list).toBe(list));

/** On four GPUs, of which the last is the emptiest. `true` ignores the command line that it is given. */
async function placed(line: string, visible?: string, options: Partial<RunOptions> = { freeBytes: GiB }) {
  const source = mockNvml({ gpus: [3, 2, 1, 0].map((used) => ({ usedBytes: used * GiB })) });
  const watched = new Set<number>();
  const { attempts, warnings } = await runJob({
    ...{ command: 'true', args: line.split(' '), env: { CUDA_VISIBLE_DEVICES: visible }, source, ...options },
    onEvent(event) {
      if (event.type === 'attempt-start') source.advance(0);
      if (event.type === 'sample') watched.add(event.index);
    },
  });
  const [{ devices, env }] = attempts;
  const leased = devices.map((id) => Number(id.at(-1))).sort();
  return [leased, [...watched].sort(), env.CUDA_VISIBLE_DEVICES, ...warnings.map(({ code }) => code)];
}

test.each([
  ['train.py', undefined, [[3], [3], '3']],
  ['train.py', 'GPU-simulated-1', [[1], [1], '1']],
  ['deepspeed train.py', undefined, [[3], [3], '3']],
  ['deepspeed --num_gpus 2 train.py', '2,3', [[0, 1], [0, 1], undefined]],
  ['deepspeed --include localhost:1,2 train.py', undefined, [[1, 2], [1, 2], undefined]],
  ['deepspeed --exclude localhost:0 train.py', undefined, [[], [0, 1, 2, 3], undefined, 'own-devices']],
  ['yolov5/train.py --device 0', '2', [[0], [0], undefined]],
  ['yolo train device=1', undefined, [[1], [1], undefined]],
  ['yolo train device=1', '0,1', [[1], [1], undefined]],
  ['yolo train device=2', '2', [[2], [2], undefined]],
  ['yolo train device=0', '2', [[2], [0, 2], undefined, 'own-devices']],
  ['yolo train device=1', 'GPU-simulated-3,GPU-simulated-2', [[2], [1, 2], undefined, 'own-devices']],
  ['yolo train device=-1', undefined, [[], [0, 1, 2, 3], undefined, 'own-devices']],
])('%s with CUDA_VISIBLE_DEVICES=%s: leased, watched, told and warned %j', async (line, visible, expected) => {
  expect(await placed(line, visible)).toEqual(expected);
});

test('a job of unknown size is watched where it runs too', async () => {
  expect(await placed('deepspeed --num_gpus 1 train.py', '3', {})).toEqual([[], [0], undefined]);
});

test.concurrent.each([
  ['a GPU that may not be opened has no number', [{ openError: 4 }, {}, { used: 0 }], '1'],
  [
    'a MIG instance has only its UUID',
    [{}, { uuid: 'MIG-7', parent: 0, slot: 0, total: 5000 * MiB, used: 0 }],
    'MIG-7',
  ],
])('%s', async (_, devices, visible) => {
  const { attempts } = await train({ leavesScript: true }, '', { freeBytes: GiB }, { devices });
  expect(attempts[0].env.CUDA_VISIBLE_DEVICES).toBe(visible);
});

test.concurrent.each([
  [1, [{ code: 'other-device', message: expect.stringContaining('GPU 1') }]],
  [0, []],
])('a script that takes GPU %d, with a lease on GPU 0, is warned of or not', async (device, warnings) => {
  const machine = { devices: [{ used: 0 }, { used: GiB }] };
  const result = await train({ epochMs: 700 }, `--device ${device}`, { freeBytes: GiB }, machine);
  expect(result).toMatchObject({ outcome: 'succeeded', attempts: [{ devices: ['GPU-fake-0'] }], warnings });
});
