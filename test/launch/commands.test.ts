import type { Job } from '../../lib/core';
import { loadIn, TINY_LLAMA, type Files } from './support';

const FLAGS = '--model_name_or_path tiny --per_device_train_batch_size 2';
const FSDP =
  'distributed_type: FSDP\nnum_processes: 4\nmixed_precision: bf16\nfsdp_config:\n  fsdp_offload_params: true';

const load = (line: string, files: Files = {}, job?: Partial<Job>) =>
  loadIn({ 'fsdp.yaml': FSDP, ...files }, line.split(' '), { job });

test.each<[string, Partial<Job>]>([
  [`python train.py ${FLAGS} --bf16`, { trainer: 'transformers', batchSize: 2, precision: 'bf16', autocast: true }],
  [
    `python train.py ${FLAGS} --bf16 False --dtype=float32 --no_dataloader_pin_memory`,
    { precision: 'fp32', pinMemory: false },
  ],
  [
    `python train.py ${FLAGS} --bf16 --bits 4 --lora_r 64`,
    { precision: 'amp-bf16', quantization: 'nf4', lora: { rank: 64 } },
  ],
  [
    `python x.py ${FLAGS} --packing --use_peft_lora True --use_4bit_quantization True`,
    { trainer: 'trl', quantization: 'nf4', lora: { rank: 16 } },
  ],
  ['python x.py --model_name_or_path tiny --batch_size 3', { batchSize: 3 }],
  [`python run_glue.py ${FLAGS}`, { head: 'sequence-classification', sequenceLength: 128 }],
  [`torchrun --nnodes=2 --nproc-per-node 4 -m my.train ${FLAGS}`, { gpus: 8 }],
  [
    `python -m torch.distributed.run --nproc_per_node=2 train.py ${FLAGS} --optim adafactor`,
    { gpus: 2, optimizer: 'adafactor' },
  ],
  [`deepspeed --include localhost:0,2,3 train.py ${FLAGS}`, { gpus: 3 }],
  [
    `accelerate launch --config_file fsdp.yaml --num_processes 2 train.py ${FLAGS}`,
    { gpus: 2, sharding: 'fsdp', offload: ['optimizer', 'parameters'], precision: 'amp-bf16' },
  ],
  [
    `accelerate launch --num_processes 2 --zero_stage 3 --mixed_precision fp16 --use_deepspeed train.py ${FLAGS}`,
    { sharding: 'zero3', precision: 'fp16' },
  ],
  [
    `python sft.py ${FLAGS} --use_peft --lora_target_modules q_proj up_proj --max_length 64`,
    { trainer: 'trl', sequenceLength: 64, lora: { rank: 16, targets: ['q_proj', 'up_proj'] } },
  ],
  [`trl sft ${FLAGS} --accelerate_config zero2 --num_processes 4`, { sharding: 'zero2', gpus: 4, precision: 'bf16' }],
  [`python src/train.py ${FLAGS} --stage sft --quantization_bit 8`, { trainer: 'llama-factory', quantization: 'int8' }],
  ['yolo detect train model=yolov8s.pt batch=4 data=coco8.yaml', { trainer: 'ultralytics', batchSize: 4 }],
  ['python train.py --weights yolov5m.pt --batch 4', { trainer: 'yolov5', model: 'yolov5m', batchSize: 4 }],
])('%s', async (line, expected) => {
  const job = await load(line);
  expect(job).toMatchObject(expected);
  expect(job.unmodelled).toBeUndefined();
});

test('transformers 4 loads a checkpoint in fp32, where 5 keeps its type', async () => {
  const job = await load(`python train.py ${FLAGS} --bf16`, {}, { transformersVersion: '4.57' });
  expect(job).toMatchObject({ model: { config: TINY_LLAMA }, precision: 'amp-bf16' });
});

test("accelerate's default file counts where none is named", async () => {
  const job = await load(`accelerate launch train.py ${FLAGS}`, { 'hf/accelerate/default_config.yaml': FSDP });
  expect(job).toMatchObject({ gpus: 4, sharding: 'fsdp' });
});

test("a trainer's module under a launcher has its file, and its flags override that", async () => {
  const line = 'accelerate launch --config_file fsdp.yaml -m axolotl.cli.train job.yml --micro_batch_size=3';
  const job = await load(line, { 'job.yml': 'base_model: tiny\nmicro_batch_size: 1' });
  expect(job).toMatchObject({ trainer: 'axolotl', batchSize: 3, gpus: 4 });
});

test.each([
  [`accelerate launch --config_file gone.yaml train.py ${FLAGS}`, 'gone.yaml, which is missing'],
  [`torchrun --nproc_per_node gpu train.py ${FLAGS}`, 'number of GPUs'],
  [`python train.py ${FLAGS} --freeze_encoder`, 'freeze_encoder'],
  [`trl grpo ${FLAGS}`, 'grpo'],
])('"%s" names what is not counted', async (line, words) => {
  expect((await load(line)).unmodelled!.join()).toContain(words);
});

test.each([
  ['python train.py --lr 0.1', 'does not say what it trains'],
  ['axolotl train gone.yml', 'gone.yml cannot be read'],
  ['python train.py --per_device_train_batch_size $B', 'per_device_train_batch_size must be a whole number'],
])('"%s" is refused', (line, cause) => expect(load(line)).rejects.toThrow(cause));
