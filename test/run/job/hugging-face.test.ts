import { Recipe } from '../../../lib/run/recipe';
import { torchOom } from '../../diagnose/logs';
import { train, words } from './support';

const BATCH = '--per_device_train_batch_size';

function recipeOf(line: string, options = {}) {
  const [command, ...args] = line.split(' ');
  return new Recipe({ command, args, ...options });
}

test('a script is started on a full GPU whatever its model, and retried at the same effective batch', async () => {
  const flags = (batch: number, steps: number) =>
    `--model_name_or_path meta-llama/Llama-3.1-70B ${BATCH} ${batch} --gradient_accumulation_steps=${steps}`;
  const part = { failures: [{ log: torchOom(), unless: { batch: 4 } }], leavesScript: true };
  const machine = { devices: [{ used: 15_000 * 2 ** 20 }] };
  const { outcome, attempts, events, warnings } = await train(part, flags(8, 2), { retries: 1 }, machine);
  expect([outcome, attempts.map(words), warnings]).toEqual(['succeeded', [flags(8, 2), flags(4, 4)], []]);
  expect(events.filter(({ type }: { type: string }) => type === 'waiting')).toEqual([]);
});

test.each([
  [`torchrun --nproc_per_node 2 x.py ${BATCH}=8 --batch 3`, `--nproc_per_node 2 x.py ${BATCH}=2 --batch 3`],
  [`accelerate launch x.py --per-device-train-batch-size 8`, 'launch x.py --per-device-train-batch-size 2'],
  ['trl sft --model_name_or_path x', `sft --model_name_or_path x ${BATCH} 2 --gradient_accumulation_steps 4`],
  ['trl sft --config x.yaml', 'sft --config x.yaml'],
  [
    'python x.py --model_name_or_path x --do_train --output_dir o --bs 8',
    'x.py --model_name_or_path x --do_train --output_dir o --bs 8',
  ],
])('"%s" gets no flag that it may not take', (line, retried) => {
  const recipe = recipeOf(line);
  expect(recipe.args(recipe.first)).toEqual(line.split(' ').slice(1));
  expect(recipe.args({ ...recipe.first, batch: 2, accumulation: 4, workers: 1 }).join(' ')).toBe(retried);
});

test("the flags describe the job for a diagnosis, and only the caller's words for admission", () => {
  const line = `python x.py --model_name_or_path gpt2 ${BATCH} 8 --fp16 --block_size 1024`;
  const bare = recipeOf(line);
  expect(bare.job(bare.first)).toMatchObject({
    model: 'gpt2',
    batchSize: 8,
    precision: 'amp-fp16',
    sequenceLength: 1024,
  });
  expect(bare.jobToAdmit(bare.first).model).toBeUndefined();
  const job = { model: 'gpt2', batchSize: 2 };
  const described = recipeOf(line, { job });
  expect(described.jobToAdmit(described.first)).toEqual(job);
});

test.each(['--deepspeed z.json', '--bf16 maybe', '--use_galore_offload'])('with %s no estimate is trusted', (flags) => {
  const recipe = recipeOf(`python x.py --model_name_or_path gpt2 ${BATCH} 8 ${flags}`);
  expect([recipe.job(recipe.first).model, recipe.canSet('batch', recipe.first)]).toEqual([undefined, true]);
});
