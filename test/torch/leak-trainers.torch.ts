// Real fastai, Lightning and Hugging Face jobs on the CPU. Their RAM is real; its limit and the idle GPU are simulated.
import { join } from 'node:path';
import { runJob, type JobEvent } from '../../lib';
import { blankSample } from '../../lib/contract/sample';
import { asSource, type Feed } from '../../lib/contract/source';
import { GiB } from '../../lib/contract/units';
import { machineFeed } from '../../lib/telemetry/machine-feed';
import { LEAKS, markedLine } from '../support/marked-line.cjs';
import { PYTHON } from './trace/trace-many';

const LIMIT_BYTES = 4 * GiB;
/** The jobs stop after 14, long before a leak would fill the limit. */
const PLANNED_EPOCHS = 1000;

const idle = () => [{ ...blankSample('simulated', Date.now(), 0), totalBytes: GiB, usedBytes: 0, freeBytes: GiB }];
const limited: Feed = {
  ...machineFeed,
  read: async () => idle(),
  subscribe({ intervalMs, onSamples }) {
    const timer = setInterval(() => onSamples(idle()), intervalMs);
    return { takeRanges: () => new Map(), close: () => clearInterval(timer) };
  },
  probeJob(pid) {
    const read = machineFeed.probeJob(pid);
    return () => {
      const job = read();
      return job?.ram ? { ...job, ram: { ...job.ram, freeBytes: LIMIT_BYTES - job.ram.usedBytes } } : job;
    };
  },
};

async function train(...words: string[]) {
  const events: JobEvent[] = [];
  const { attempts } = await runJob({
    command: PYTHON,
    args: ['-B', join(LEAKS, 'trainers.py'), ...words],
    // glibc otherwise keeps freed tensors by chance, which hides the first tens of MB of a leak.
    env: { ...process.env, HF_HUB_OFFLINE: '1', MALLOC_MMAP_THRESHOLD_: '262144' },
    ...{ probe: true, source: asSource({}, limited), intervalMs: 50, totalEpochs: PLANNED_EPOCHS },
    ...{ stdout: 'ignore', stderr: 'ignore', forwardSignals: false },
    onEvent: (event) => void events.push(event),
  });
  return { ...attempts[0], said: events.filter(({ type }) => ['leak', 'oom-risk'].includes(type)) };
}

test.each([
  ['fastai', 'learner.previews.masks', 56],
  ['lightning', 'self.logits', 448],
  ['transformers', 'self.embeddings', 336],
])(
  '%s: a leak in a callback is warned of by its line, and the same job without it is quiet',
  async (name, holder, steps) => {
    const [leaking, healthy] = await Promise.all([train(name, 'leak'), train(name)]);
    const leak = { holder, keptAt: markedLine(`${name} keeps`), madeAt: markedLine(`${name} makes`) };
    const finished = { outcome: 'succeeded', report: { steps, epochsCompleted: 14 } };

    expect(leaking).toMatchObject({ ...finished, leaks: [{ ...leak, mayLevelOff: false }] });
    expect(leaking.said.find(({ type }) => type === 'leak')).toMatchObject(leak);
    expect(leaking.report!.risks.at(-1)).toMatchObject({
      cause: 'host-ram',
      leaks: [leak],
      remedies: [{ id: 'bound-container' }, { id: 'restart-from-checkpoint' }],
    });
    expect(healthy).toMatchObject({ ...finished, leaks: [], said: [] });
  },
);
