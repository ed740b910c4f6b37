// From the failure, the rest of the log and the options to a cause.
import type { Cause } from '../contract/diagnosis';
import type { OomRisk, RiskCause } from '../contract/events';
import { formatBytes } from '../contract/units';
import { targetOf } from '../estimate/target';
import type { MessageKind } from '../formats/failures/format';
import type { Message } from '../formats/failures/messages';
import { deviceCause, isMuchOfCard } from './device-cause';
import { describeExit, EXIT_ID } from './exit';
import { certain, COLLECT, likely, type Finding } from './finding';
import { creepBehind, creepSoFar } from './logged-growth';
import { otherFailure } from './other-failure';
import { wasGathering } from './phase';
import type { Run } from './run';
import type { Sizing } from './sizing';
import { namesHost } from './wording';

/** How far above its error the pinning thread announces itself. */
const PINNING_REACH = 30;
/** What CUDA answers when it cannot pin so much at once. */
const REFUSED_PIN = /CUDA error: invalid argument/;
const SHARING_FRAME = /\/multiprocessing\/(?:synchronize|shared_memory|heap|reductions)\.py|:_(?:new_shared|share_fd)/;
/** For the messages that explain themselves. */
const CAUSES: Partial<Record<MessageKind, Cause>> = {
  'too-large': 'capacity',
  capped: 'memory-cap',
  crowded: 'other-process',
  host: 'host-ram',
  unclear: 'unknown',
};
const NOT_THE_GPU = 'The GPU did not run out.';
const MAY_HAVE_GONE_ON =
  'The job may have gone on after this: collect the end of its log, with PYTHONUNBUFFERED=1, and its exit code.';

export function findCause(run: Run, sizing: Sizing): Finding {
  const finding = run.failure ? causeOf(run.failure, run, sizing) : withoutFailure(run);
  if (run.mayHaveGoneOn) return { ...finding, isCertain: false, summary: `${finding.summary} ${MAY_HAVE_GONE_ON}` };
  if (!run.survived || !['not-memory', 'creep'].includes(finding.cause)) return finding;
  const { number } = run.lines[run.survived.first]!;
  const summary = `${finding.summary} Memory ran short at line ${number}, but the job went on.`;
  return { ...finding, summary, proof: [...(finding.proof ?? []), run.survived.first] };
}

/** The latest warning of the watcher that was still in force at the end. */
export function standingRisk({ options: { report } }: Run, causes: readonly RiskCause[]): OomRisk | undefined {
  const isCalm = ({ id, cause }: OomRisk): boolean =>
    cause !== 'host-ram' &&
    report!.devices.some((device) => device.id === id && device.level === 'ok' && !device.finalRisk);
  return report?.risks.findLast((risk) => causes.includes(risk.cause) && !isCalm(risk));
}

function causeOf(failure: Message, run: Run, sizing: Sizing): Finding {
  if (failure.says) return explained(failure, failure.says);
  const { requested, largest } = failure.sizes;
  const amount = requested === undefined ? 'memory' : formatBytes(requested);
  const exit = failure.id === EXIT_ID ? `The job ended with ${describeExit(run.options)}.` : null;
  const pinning = pinningLine(failure, run);
  switch (failure.kind) {
    case 'device':
    case 'mention':
      if (failure.kind === 'mention' && namesHost(run.lines[failure.first]!.text)) {
        return likely(
          'host-ram',
          "The log speaks of the host's memory running out. Collect the error itself, and dmesg.",
        );
      }
      return pinning !== undefined && failure.sizes.total === undefined
        ? pinned(amount, [pinning])
        : onDevice(run, sizing);
    case 'pinned':
      return { ...pinned(amount, []), isCertain: !failure.isRetried };
    case 'too-large':
      return certain(
        'capacity',
        'The framework found the model or its context too large for the GPU memory that was free.',
      );
    case 'oversized': {
      const limit = largest === undefined ? '' : ` (${formatBytes(largest)})`;
      return certain(
        'oversized-allocation',
        `The job asked for ${amount} in one piece, more than the device allows for one allocation${limit}, however much is free.`,
      );
    }
    case 'capped':
      return certain(
        'memory-cap',
        `The job asked for ${amount}, more than was left under the memory limit that was set for the framework.`,
      );
    case 'shared':
      return certain(
        'shared-memory',
        `Shared memory (/dev/shm), through which processes pass batches, is full. A container has only 64 MB of it by default. ${NOT_THE_GPU}`,
      );
    case 'bus-error':
      return likely(
        'shared-memory',
        `${exit ?? 'The job died of a bus error.'} That is usually a full /dev/shm, but a mapped file that shrank does the same. Look at df -h /dev/shm while it runs.`,
      );
    case 'host':
      return (failure.isGuess ? likely : certain)(
        'host-ram',
        `${exit ? `${exit} ` : ''}The host, or the job's container, ran out of RAM${requested === undefined ? '' : ` on a request for ${amount}`}. ${NOT_THE_GPU}`,
      );
    case 'killed':
      return killed(exit ?? 'A process of the job was killed.', run);
    default:
      if (pinning !== undefined && REFUSED_PIN.test(run.lines[failure.first]?.text ?? '')) {
        return { ...pinned(amount, [pinning]), isCertain: false };
      }
      if (isFullSharedMemory(failure, run)) {
        return likely(
          'shared-memory',
          'A file system filled up while processes were passing data, which they do through /dev/shm. Look at df -h /dev/shm while it runs.',
        );
      }
      return otherFailure(failure, exit, run);
  }
}

function explained({ kind, isCertain = false, sizes: { requested, free, total } }: Message, says: string): Finding {
  const ofCard = total === undefined ? '' : ` of ${formatBytes(total)}`;
  const hasFigures = requested !== undefined && free !== undefined;
  const figures = hasFigures ? ` It needed ${formatBytes(requested)}, and had ${formatBytes(free)}${ofCard}.` : '';
  return { cause: CAUSES[kind] ?? 'not-memory', isCertain, summary: says + figures };
}

function pinningLine({ first }: Message, { frames, lines }: Run): number | undefined {
  const frame = frames.findLast(({ place }) => place.includes('pin_memory'));
  const announced = lines.findLastIndex(
    ({ text }, i) => i <= first && i >= first - PINNING_REACH && text.includes('in pin memory thread'),
  );
  return frame?.index ?? (announced < 0 ? undefined : announced);
}

function isFullSharedMemory({ first }: Message, { frames, lines }: Run): boolean {
  return (lines[first]?.text.includes('No space left') ?? false) && SHARING_FRAME.test(frames.at(-1)?.place ?? '');
}

function pinned(amount: string, proof: number[]): Finding {
  const summary = `The job could not pin ${amount} on the host. Pinned memory is page-locked RAM, which WSL2 and Windows cap. ${NOT_THE_GPU}`;
  return { ...certain('pinned-host-memory', summary), proof };
}

function killed(what: string, run: Run): Finding {
  const risk = standingRisk(run, ['host-ram']);
  if (risk) return certain('host-ram', `${what} The watcher had warned: ${risk.message}`);
  const why = 'The kernel sends SIGKILL when RAM runs out, and a GPU that runs out raises an error instead.';
  const doubt =
    "A person or a scheduler can send it too: look for 'Killed process' in dmesg, or for OOMKilled in the container's state.";
  return likely('host-ram', `${what} ${why} ${doubt}`);
}

function withoutFailure(run: Run): Finding {
  const creep = creepSoFar(run.activity.usage);
  if (creep) return creep;
  const isLog = run.activity.steps.length > 0 || run.survived || run.banner.job.trainer || run.banner.gpu;
  // Two streams that were saved one after the other look the same as a failure that was survived.
  const isSure = !run.survived || run.options.exitCode === 0;
  if (isLog) return (isSure ? certain : likely)('not-memory', 'The log shows no failure.');
  return likely(
    'unknown',
    'Nothing in the text is recognised as a failure or as training output. Collect stdout and stderr (2>&1), and the exit code.',
  );
}

function onDevice(run: Run, sizing: Sizing): Finding {
  const proof = run.companions.flatMap(({ first, last }) => [first, last]);
  const byFigures = { ...deviceCause(run.sizes, run.gpu?.totalBytes ?? null), proof };
  if (!['capacity', 'fragmentation', 'device-oom-unspecified'].includes(byFigures.cause)) return byFigures;

  // The figures show the last moment. Only the run's history shows how it came to that.
  const risk = standingRisk(run, ['creep', 'other-process']);
  // With much of the card still free, the growth had not filled it.
  const hadRoom = risk?.cause === 'creep' && isMuchOfCard(run.sizes.free ?? 0, run.sizes.total ?? Infinity);
  if (risk && !hadRoom)
    return certain(risk.cause, `The GPU ran out of memory, as the watcher had warned: ${risk.message}`);
  const creep = creepBehind(
    run.activity.usage.filter(({ index }) => index < run.failure!.first),
    run.sizes,
  );
  if (creep) return creep;
  if (wasGathering(run)) {
    const summary =
      "The GPU ran out in evaluation, where the Trainer keeps every batch's logits on it and copies them all to add the next.";
    return { ...certain('capacity', summary), proof };
  }
  if (byFigures.cause === 'fragmentation') return byFigures;

  const { takenBytes, availableBytes } = targetOf(run.options.gpu);
  const isUnspecified = byFigures.cause === 'device-oom-unspecified';
  const isCrowded = isUnspecified && isMuchOfCard(takenBytes, takenBytes + (availableBytes ?? 0));
  if (takenBytes > 0 && (isCrowded || sizing.fitsEmptyCard())) {
    const room = `Other processes held ${formatBytes(takenBytes)}, which left the job ${formatBytes(availableBytes!)}`;
    return likely(
      'other-process',
      `The GPU ran out of memory. ${room}${isCrowded ? '' : '; by the estimate it fits the empty card'}.`,
    );
  }
  if (isUnspecified && (standingRisk(run, ['capacity']) || sizing.isPredicted())) {
    return likely(
      'capacity',
      `The GPU ran out of memory. The message does not say why, but by the estimate this job is too large for it. ${COLLECT}`,
    );
  }
  return byFigures;
}
