// Why a GPU refused an allocation, from the figures of the message. docs/diagnose.md lists the rules in this order.
import { formatBytes, GiB, LARGEST_CONTEXT_BYTES } from '../contract/units';
import { CARDS } from '../estimate/gpus';
import type { Sizes } from '../formats/failures/format';
import { certain, COLLECT, likely, type Finding } from './finding';

/** Others are to blame from this share of the card on. */
const FOREIGN_SHARE = 0.2;
/** A full card nearly always has some slack, so less than this share is not fragmentation. */
const SLACK_SHARE = 0.1;
/** The driver may refuse a request that leaves less than this free. */
const DRIVER_MARGIN_BYTES = GiB;

export function isMuchOfCard(foreignBytes: number, totalBytes: number): boolean {
  return foreignBytes >= Math.max(FOREIGN_SHARE * totalBytes, LARGEST_CONTEXT_BYTES);
}

/** `cardBytes` is the GPU's size, where it is known from outside the message. */
export function deviceCause(sizes: Sizes, cardBytes: number | null): Finding {
  const { requested, total = cardBytes ?? undefined } = sizes;
  if (requested === undefined) return withoutRequest(sizes);
  const asked = `The job asked for ${formatBytes(requested)}`;
  return (
    capped(asked, requested, sizes) ??
    oversized(asked, requested, { ...sizes, total }) ??
    byRoom(asked, requested, sizes)
  );
}

function byRoom(asked: string, requested: number, sizes: Sizes): Finding {
  return sizes.pool === undefined ? onCard(asked, requested, sizes) : inPool(asked, requested, sizes.pool, sizes);
}

/** A message that was cut may still show a full card, and whose memory fills it. */
function withoutRequest(sizes: Sizes): Finding {
  if (sizes.allocated === undefined) {
    return unspecified('The job ran out of memory, apparently on the GPU, and the message gives no figures.');
  }
  const { cause, summary } = byRoom('The job asked for more', 0, sizes);
  const missing = 'The size of the request is missing from the log.';
  return cause === 'capacity' || cause === 'other-process'
    ? likely(cause, `${summary} ${missing}`)
    : unspecified(`The GPU refused while the job held ${formatBytes(sizes.allocated)}. ${missing}`);
}

function unspecified(what: string): Finding {
  const doubt = 'That does not tell a job that is too large from a leak or another process.';
  return likely('device-oom-unspecified', `${what} ${doubt} ${COLLECT}`);
}

function capped(asked: string, requested: number, sizes: Sizes): Finding | null {
  const { allowed, total = Infinity, allocated = 0, reserved = allocated, free = Infinity } = sizes;
  if (allowed === undefined || reserved + requested <= allowed || requested > Math.min(free, total)) return null;
  const sum = `${asked} on top of ${formatBytes(reserved)}, which passes the ${formatBytes(allowed)} that the process is allowed.`;
  return certain('memory-cap', `${sum} It met its own limit, not the end of the card.`);
}

function oversized(asked: string, requested: number, { total, pool }: Sizes): Finding | null {
  const limits = [
    [total, 'the whole card'],
    [pool, "the framework's whole pool"],
    [total ?? CARDS.at(-1)!.usableBytes, 'the largest known GPU'],
  ] as const;
  const [bytes, what] = limits.find(([limit]) => limit !== undefined && requested > limit) ?? [];
  if (bytes === undefined) return null;
  return certain('oversized-allocation', `${asked} in one piece, more than ${what} (${formatBytes(bytes)}).`);
}

function onCard(asked: string, requested: number, sizes: Sizes): Finding {
  const { total, free, allocated, reserved, own, used } = sizes;
  if (total === undefined || free === undefined) {
    const holding = allocated === undefined ? '' : ` while holding ${formatBytes(allocated)}`;
    if (total !== undefined && allocated !== undefined && allocated + requested > total) {
      return certain('capacity', `${asked}${holding}: together more than the card's ${formatBytes(total)}.`);
    }
    const left = free === undefined ? '' : `, with ${formatBytes(free)} free`;
    return unspecified(
      `${asked}${holding}${left}, and the GPU refused. The message does not say what filled the card.`,
    );
  }
  const state = `${asked} with ${formatBytes(free)} of ${formatBytes(total)} free.`;
  if (free > requested + DRIVER_MARGIN_BYTES) {
    const suspects =
      "a memory fraction or a share of the GPU that the message leaves out, or on Windows the host's page file";
    return likely('memory-cap', `${state} The card did not run out, so another limit did: ${suspects}. ${COLLECT}`);
  }
  if (used !== undefined) {
    return likely('capacity', `${state} The card is full, but the message does not say of whose memory. ${COLLECT}`);
  }
  const cutShort = unspecified(`${state} The message ends before it says what the job's tensors took.`);
  if (allocated === undefined && own === undefined) return cutShort;

  const held = reserved ?? allocated ?? 0;
  const slack = held - (allocated ?? 0);
  const foreign = Math.max(0, total - free - Math.max(own ?? 0, held));
  // Where the message leaves the cache out, it hides in `foreign`, and the request had its claim on it.
  const hidesCache = reserved === undefined && own === undefined;
  if (isMuchOfCard(hidesCache ? foreign - requested : foreign, total) && foreign + free + slack >= requested) {
    // A cache of that size would have had a piece for a small request.
    if (hidesCache && requested > SLACK_SHARE * foreign) {
      return unspecified(
        `${state} Its tensors take ${formatBytes(held)}; the message does not say what holds the rest.`,
      );
    }
    const sum = `${state} It held only ${formatBytes(own ?? held)} itself, which leaves ${formatBytes(foreign)}`;
    return own === undefined
      ? likely(
          'other-process',
          `${sum} outside PyTorch: more than a CUDA context takes, so probably another process or another framework in this one. nvidia-smi shows which.`,
        )
      : certain('other-process', `${sum} with other processes.`);
  }
  if (allocated === undefined) return cutShort;
  if (slack + free >= requested && slack >= SLACK_SHARE * total) {
    const sum = `PyTorch had another ${formatBytes(slack)} reserved and unused. Together that is enough, but no one piece was.`;
    return certain('fragmentation', `${state} ${sum}`);
  }

  const outside = Math.max(0, (own ?? 0) - held);
  const remarks = [
    `${state} Its own tensors already took ${formatBytes(allocated)} (${Math.round((100 * allocated) / total)}% of the card)`,
    reserved === undefined ? '' : ` and its cache ${formatBytes(slack)}`,
    isMuchOfCard(outside, total) ? `, and it held ${formatBytes(outside)} outside PyTorch` : '',
    ': it needs more than this GPU has.',
  ];
  const isInTheWay = own !== undefined && free < requested && foreign + free >= requested;
  return {
    ...certain('capacity', remarks.join('')),
    ...(isInTheWay && { foreignBytes: foreign }),
    ...(isMuchOfCard(outside, total) && { outsideBytes: outside }),
  };
}

/** TensorFlow, JAX and Apple's MPS allocate from a pool of their own. */
function inPool(asked: string, requested: number, pool: number, sizes: Sizes): Finding {
  const { allocated, other, total, free } = sizes;
  if (total !== undefined && free !== undefined && isMuchOfCard(total - free, total)) {
    const start = `only ${formatBytes(free)} of the card's ${formatBytes(total)} was free when it started`;
    return certain('other-process', `${asked} from a pool of ${formatBytes(pool)}, because ${start}.`);
  }
  if (allocated === undefined) return unspecified(`${asked} from a pool of ${formatBytes(pool)}, and did not get it.`);
  const inUse = allocated + (other ?? 0);
  const state = `${asked} with ${formatBytes(inUse)} of its pool of ${formatBytes(pool)} in use.`;
  const unused = pool - inUse;
  if (other === undefined && unused >= requested && unused >= SLACK_SHARE * pool) {
    const doubt = 'Either the pool is in pieces, or it could not grow because another process took the memory.';
    return likely('fragmentation', `${state} The other ${formatBytes(unused)} would be enough. ${doubt} ${COLLECT}`);
  }
  return certain('capacity', `${state} It needs more than the pool has.`);
}
