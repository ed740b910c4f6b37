import { GiB } from '../../../lib/contract/units';
import { blankSample } from '../../../lib/contract/sample';
import { allowedDevices, environmentFor } from '../../../lib/admission/visible-devices';
import { onFake } from '../../support/fake';
import { scratchFolder } from '../../support/scratch';

const card = (id, index, more = {}) => ({ ...blankSample('nvml', 0, index, id), name: 'T4', ...more });
const ALIKE = ['GPU-aa11', 'GPU-aa22', 'GPU-bb33', 'GPU-cc44'].map((id, index) => card(id, index));

function allowed(CUDA_VISIBLE_DEVICES, samples = ALIKE, { devices, ...env }: { devices?; CUDA_DEVICE_ORDER? } = {}) {
  try {
    return allowedDevices(samples, devices, { CUDA_VISIBLE_DEVICES, ...env }).map((gpu) => samples.indexOf(gpu));
  } catch (error) {
    return error.code;
  }
}

test.each([
  [undefined, [0, 1, 2, 3]],
  ['2', [2]],
  ['3,1', [1, 3]],
  [' 1 , 2 ,', [1, 2]],
  ['0,2,-1,1', [0, 2]],
  ['1,9,2', [1]],
  ['1,,2', [1]],
  ['1gpu,+2', [1, 2]],
  ['1,GPU-cc44', [1]],
  ['GPU-bb33', [2]],
  ['GPU-c,GPU-AA2', [1, 3]],
  ['GPU-bb33,GPU-aa,GPU-cc44', [2]],
  ['GPU-bb33,0', [2]],
])('CUDA_VISIBLE_DEVICES=%j allows %j', (value, indices) => expect(allowed(value)).toEqual(indices));

test.each(['', ' ', '-1', '4', 'none', 'all', 'NoDevFiles', '"0"', '0,1,0', 'GPU-aa', 'GPU-dd', 'GPU-b,GPU-bb33'])(
  'CUDA_VISIBLE_DEVICES=%j allows none',
  (value) => expect(allowed(value)).toBe('no-visible-device'),
);

test("`devices` narrows it further, by nvidia-smi's numbers", () => {
  expect(allowed('1,2', ALIKE, { devices: [0, 2] })).toEqual([2]);
  expect(allowed('1,2', ALIKE, { devices: [0] })).toBe('no-visible-device');
  expect(allowed('1,2', ALIKE, { devices: [7] })).toBe('no-such-device');
});

test('numbers are not guessed where CUDA may order the GPUs otherwise', () => {
  const mixed = [ALIKE[0], card('GPU-ee55', 1, { name: 'A100' })];
  expect(allowed('0', mixed)).toBe('ambiguous-devices');
  expect(allowed('0', mixed, { CUDA_DEVICE_ORDER: 'PCI_BUS_ID' })).toEqual([0]);
  expect([allowed('1,0', mixed), allowed('GPU-e', mixed)]).toEqual([[0, 1], [1]]);
});

test('a GPU that may not be opened has no number', () => {
  const forbidden = card('gpu0', 0, { error: { code: 'no-permission', message: '' } });
  expect(allowed('0', [forbidden, ...ALIKE.slice(1)])).toEqual([1]);
});

test("MIG instances are named by their UUID, in either form, or by their GPU's number", () => {
  const ids = ['MIG-dd11', 'MIG-GPU-ff66/1/0', 'MIG-GPU-ff66/13/0'];
  const samples = [ALIKE[0], ...ids.map((id) => card(id, 1))];
  expect(ids.map((id) => allowed(id, samples))).toEqual([[1], [2], [3]]);
  expect(allowed('1', samples)).toEqual([1, 2, 3]);
});

test('a GPU without a UUID is selected by its place on the bus', () => {
  expect(environmentFor([card('gpu1', 1)])).toEqual({ CUDA_VISIBLE_DEVICES: '1', CUDA_DEVICE_ORDER: 'PCI_BUS_ID' });
});

test.each([false, true])("the process's own variable is respected (through nvidia-smi: %s)", (withoutAddon) => {
  const devices = [{ used: 0 }, { used: 8 * GiB }, { used: 4 * GiB }];
  const machine = { devices, withoutAddon, env: { CUDA_VISIBLE_DEVICES: '1,2', WATCHGPU_LEDGER: scratchFolder() } };
  const program = async ({ waitForGpu }) => (await waitForGpu({ freeBytes: 1 })).env;
  return expect(onFake(machine, program)).resolves.toEqual({ CUDA_VISIBLE_DEVICES: 'GPU-fake-2' });
});
