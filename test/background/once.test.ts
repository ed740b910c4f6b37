// As in a bundle that cannot find the package, so that the work is done where it can be counted.
import { GiB } from '../../lib/contract/units';
import * as context from '../../lib/estimate/context';
import { estimate, runJob } from '../../lib/index';
import { mockNvml } from '../../lib/testing';
import { torchOom } from '../diagnose/logs';

jest.mock('../../lib/telemetry/package-folder', () => ({ packageFolder: () => '/no/such/package' }));

test('without its thread a run goes the same way, and simulates its job once from admission to diagnosis', async () => {
  // Each simulation asks it once, with its settings and its kind of GPU.
  const asked = jest.spyOn(context, 'contextBytes');
  const job = { model: 'resnet18', batchSize: 600 };
  const { attempts } = await runJob({
    ...{ command: 'sh', args: ['-c', 'echo "$0"; exit 1', torchOom()], stdout: 'ignore', onEvent() {} },
    ...{ job, source: mockNvml({ gpus: [{ totalBytes: 15 * GiB }] }), env: { CUDA_VISIBLE_DEVICES: undefined } },
  });
  const simulated = asked.mock.calls.map((call) => JSON.stringify(call));
  expect(simulated.filter((each) => each === simulated[0])).toHaveLength(1);
  expect(attempts).toMatchObject([
    { estimate: { parameters: estimate(job).parameters }, diagnosis: { summary: expect.stringContaining('largest') } },
  ]);
});
