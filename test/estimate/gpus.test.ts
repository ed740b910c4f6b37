import { GiB, MiB } from '../../lib/contract/units';
import { blankSample } from '../../lib/contract/sample';
import { estimate, plan } from '../../lib/core';
import { CARDS, fullName } from '../../lib/estimate/gpus';
import { targetOf } from '../../lib/estimate/target';

test.each([
  ['NVIDIA GeForce RTX 5070 Ti', 'RTX 5070 Ti 16GB'],
  ['NVIDIA GeForce RTX 5060 Ti', 'RTX 5060 Ti 8GB'],
  ['rtx_5060_ti_16gb', 'RTX 5060 Ti 16GB'],
  ['NVIDIA GeForce RTX 5090 D v2', 'RTX 5090 D v2 24GB'],
  ['NVIDIA GeForce RTX 4070 Ti SUPER', 'RTX 4070 Ti SUPER 16GB'],
  ['NVIDIA GeForce RTX 4090 Laptop GPU', 'RTX 4090 Laptop 16GB'],
  ['laptop 4090', 'RTX 4090 Laptop 16GB'],
  ['RTX 5090 Mobile', 'RTX 5090 Laptop 24GB'],
  ['NVIDIA GeForce RTX 3050 6GB Laptop GPU', 'RTX 3050 Laptop 6GB'],
  ['NVIDIA RTX 4000 SFF Ada Generation', 'RTX 4000 Ada 20GB'],
  ['NVIDIA RTX 5000 Ada Generation Laptop GPU', 'RTX 5000 Ada Laptop 16GB'],
  ['NVIDIA RTX PRO 5000 Blackwell Generation Laptop GPU', 'RTX PRO 5000 Laptop 24GB'],
  ['NVIDIA RTX PRO 6000 Blackwell Server Edition', 'RTX PRO 6000 96GB'],
  ['NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition', 'RTX PRO 6000 96GB'],
  ['NVIDIA L40', 'L40 48GB'],
  ['NVIDIA A30', 'A30 24GB'],
  ['NVIDIA H20', 'H20 96GB'],
  ['NVIDIA H20-3e', 'H20-3e 141GB'],
  ['NVIDIA H100 PCIe', 'H100 PCIe 80GB'],
  ['H100-PCIE-80GB', 'H100 PCIe 80GB'],
  ['NVIDIA A100-PCIE-40GB', 'A100 40GB'],
  ['NVIDIA H100 NVL', 'H100 NVL 94GB'],
  ['NVIDIA H200 NVL', 'H200 NVL 141GB'],
  ['NVIDIA GH200 480GB', 'GH200 96GB'],
  ['NVIDIA GH200 144G HBM3e', 'GH200 144GB'],
  ['NVIDIA B300 SXM6 AC', 'B300 288GB'],
  ['NVIDIA GB10', 'GB10 128GB'],
  ['DGX Spark', 'GB10 128GB'],
])('%s is the %s', (given, name) => expect(targetOf(given).name).toBe(name));

test('every listed name leads to its own card', () => {
  expect(CARDS.map((card) => targetOf(fullName(card)).chip)).toEqual(CARDS);
});

test.each([
  'RTX 4090 16GB',
  'RTX 4090 笔记本',
  'NVIDIA GeForce RTX 2080 with Max-Q Design',
  'NVIDIA RTX A5000 Laptop GPU',
  'NVIDIA GeForce RTX 3050 A Laptop GPU',
  'Quadro RTX 6000',
  'NVIDIA RTX 6000D',
  'NVIDIA L40G',
  'NVIDIA L40S-12Q',
  'NVIDIA A100-SXM4-40GB MIG 1g.5gb',
])('%s is not taken for a card of a like name, and the error says how to give a size', (name) => {
  expect(() => targetOf(name)).toThrow(/a known GPU .*--gpu 24GB/);
});

test('no card has more than its nominal size, or much less', () => {
  const shares = CARDS.map(({ usableBytes, gigabytes }) => usableBytes / (gigabytes * GiB));
  expect(shares.filter((share) => share > 1 || share < 0.9)).toEqual([]);
});

test('a GB10 has as many resident threads as an RTX 5070, and a B300 as a B200', () => {
  const contextOn = (gpu: string) => estimate({ model: 'resnet18', batchSize: 1 }, { gpu }).breakdown.contextBytes;
  expect(contextOn('GB10')).toBe(contextOn('RTX 5070'));
  expect(contextOn('B300')).toBe(contextOn('B200'));
});

test("on unified memory the data loader's batches count against the GPU", () => {
  const job = { model: 'resnet18', batchSize: 1024, workers: 64 };
  const { availableBytes } = targetOf('GB10');
  const memory = { totalBytes: availableBytes, freeBytes: availableBytes, usedBytes: 0 };
  const reading = (unifiedMemory: boolean) => ({ ...blankSample('simulated', 0, 0), ...memory, unifiedMemory });
  const verdicts = ['GB10', reading(true), reading(false)].map((gpu) => estimate(job, { gpu }).verdict);
  expect(verdicts).toEqual(['oom', 'oom', 'fits']);
  expect(estimate({ ...job, workers: 2 }, { gpu: 'GB10' }).verdict).toBe('fits');
});

test('a larger GPU that is advised is no laptop', () => {
  const { remedies } = plan({ model: 'resnet18', batchSize: 100 }, { gpu: { totalBytes: 2000 * MiB } });
  expect(remedies.find(({ id }) => id === 'larger-gpu')!.gpu).toMatch(/^RTX \d+ \d+GB$|^GTX/);
});
