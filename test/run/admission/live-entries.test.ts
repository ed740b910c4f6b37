import type { Entry } from '../../../lib/admission/entry';
import { liveEntries, readWithHolders } from '../../../lib/admission/live-entries';
import { simulatedProcesses, type Processes } from '../../../lib/admission/processes';

const [HOLDER, JOB] = [10, 11].map((pid) => ({ pid, start: null }));
const lease = {
  scope: simulatedProcesses.scope,
  holder: HOLDER,
  claims: [{ device: 'GPU-0', bytes: 1 }],
  job: null,
} as unknown as Entry;
const attached = { ...lease, job: { ...JOB, since: 0 } };
const processes: Processes = { ...simulatedProcesses, stateOf: ({ pid }) => (pid === HOLDER.pid ? 'gone' : 'running') };

async function live(...readings: Entry[][]) {
  const read = async () => readings.shift()!.map((entry) => ({ name: 'file', ageMs: 0, entries: [entry] }));
  return liveEntries(await readWithHolders(read, processes), [], processes);
}

test('a holder that names its job and dies, just after its file was read, keeps its lease', async () => {
  expect(await live([lease], [attached])).toEqual({ entries: [attached], abandoned: [] });
});

test('one that died with no job loses it', async () => {
  expect(await live([lease], [lease])).toMatchObject({ entries: [], abandoned: [{ name: 'file' }] });
});
