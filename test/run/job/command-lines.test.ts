import { launchedProcesses, recogniseCommand } from '../../../lib/formats/command-line';

const read = (line: string) => recogniseCommand(line.split(' '));
const V5 = { trainer: 'yolov5', workers: 8, batchSize: 16, imageSize: 640 };
const V8 = { ...V5, trainer: 'ultralytics' };

test.each([
  [
    'python train.py --img 1280 --batch 8 --weights yolov5m6.pt',
    { ...V5, model: 'yolov5m6', batchSize: 8, imageSize: 1280 },
  ],
  ['python3 yolov5/train.py', { ...V5, model: 'yolov5s' }],
  ['python train.py --data own.yaml --img 640 --work 2', { ...V5, model: 'yolov5s', workers: 2 }],
  [
    'python train.py --weights= --cfg models/yolov5l.yaml --batch-size=-1',
    { ...V5, model: 'yolov5l', batchSize: undefined },
  ],
  [
    'py C:\\yolov5\\train.py --single-cls --optimizer AdamW',
    { ...V5, model: 'yolov5s', classes: 1, optimizer: 'adamw' },
  ],
  [
    'torchrun --nproc_per_node 2 train.py --weights yolov5s.pt --batch 64',
    { ...V5, model: 'yolov5s', batchSize: 32, gpus: 2 },
  ],
  [
    'python train.py --batch-size 8 --img 1280 1280 --cfg cfg/yolor_p6.cfg',
    { ...V5, trainer: 'yolor', model: 'yolor_p6', batchSize: 8, imageSize: 1280 },
  ],
  ['python yolov5/classify/train.py --img 224', { trainer: 'yolov5', workers: 8, imageSize: 224 }],
  ['python yolov5/train.py --resume --batch 4', { trainer: 'yolov5' }],
  ['yolo detect train model=yolov8m.pt project=runs/yolo amp=False', { ...V8, model: 'yolov8m', precision: 'fp32' }],
  [
    'conda run -n yolo yolo mode=train model = yolov8n.yaml batch= 32 device=[0, 1]',
    { ...V8, model: 'yolov8n', gpus: 2 },
  ],
  ['yolo classify train model=yolo26n-cls.pt', { ...V8, model: 'yolo26n-cls', imageSize: undefined }],
  ['/opt/bin/yolo train --imgsz=320, batch=0.7', { ...V8, imageSize: 320, batchSize: undefined }],
  ['yolo train batch=4 cfg=own.yaml model=yolov8s.pt', { trainer: 'ultralytics', model: 'yolov8s' }],
])('%s', (line, job) => expect(read(line)!.job).toEqual(job));

test.each([
  'python train.py --batch-size 8 --data imagenet',
  'python detect.py --weights yolov5s.pt',
  'python pretrain.py --weights yolov5s.pt',
  'yolo predict model=yolov8n.pt name=train',
  'python train.py --name yolo',
])('%s is not recognised', (line) => expect(read(line)).toBeNull());

test.each([
  [
    'python yolov5/train.py --batch 32 --batch-size 16 --rect',
    'python yolov5/train.py --batch 32 --batch-size 6 --rect',
  ],
  ['python yolov5/train.py --batch=16', 'python yolov5/train.py --batch=6'],
  ['python yolov5/train.py', 'python yolov5/train.py --batch-size 6'],
  ['yolo train batch = 16 epochs=3', 'yolo train batch=6 epochs=3'],
  ['yolo train batch=4 cfg=own.yaml', 'yolo train batch=4 cfg=own.yaml batch=6'],
])('the batch of %s is changed where it counts', (line, changed) => {
  expect(read(line)!.with('batch', 6).join(' ')).toBe(changed);
});

test.each([
  ['yolo train', null],
  ['yolo train device=cuda', '0'],
  ['yolo train device=[2, 3]', '2,3'],
  ['python yolov5/train.py --device cuda:1', '1'],
  ['python yolov5/train.py --device CPU', 'cpu'],
])('the device of %s', (line, device) => expect(read(line)!.device).toBe(device));

test.each([
  ['python train.py --num_processes 8', 1],
  ['python -m torch.distributed.run --nproc-per-node=4 x.py', 4],
  ['torchrun --nproc_per_node gpu x.py', null],
  ['torchrun.exe --nproc_per_node 2 x.py', 2],
  ['accelerate launch --num_processes 2 x.py', 2],
  ['deepspeed x.py', null],
])('the GPUs of %s', (line, count) => expect(launchedProcesses(line.split(' '))).toBe(count));
