// The GPU that a job is held against.
import type { Gpu } from '../contract/estimate';
import { checkNumber, outOfRange, wrongType } from '../contract/misuse';
import { formatBytes } from '../contract/units';
import { cardsNamed, nearestCards } from './gpu-names';
import { fullName, type Card, type Chip } from './gpus';
import { checkText } from './job-check';

export interface Target {
  name: string | null;
  chip: Chip;
  /** For the job, its CUDA context included. */
  availableBytes: number | null;
  /** What other processes hold. */
  takenBytes: number;
  /** The job's host RAM comes out of `availableBytes` too. */
  isUnified?: boolean;
  assumptions: string[];
}

/** An RTX 3090's: in the middle of the table, with tensor cores for fp32 too. */
const USUAL_CHIP: Chip = { capability: 8.6, multiprocessors: 82 };
const USUAL_CHIP_NOTE = "The kind of GPU is not known, so its context and workspaces are taken to be an RTX 3090's.";
const UNIFIED_NOTE =
  "The GPU shares the host's memory, so the verdict counts the job's host RAM too. Leave a few GiB for the system.";

export function targetOf(gpu: Gpu | undefined, option = 'gpu'): Target {
  if (gpu === undefined) {
    return { name: null, chip: USUAL_CHIP, availableBytes: null, takenBytes: 0, assumptions: [USUAL_CHIP_NOTE] };
  }
  if (typeof gpu === 'string') return namedTarget(gpu, option);
  if (typeof gpu !== 'object' || gpu === null || !('totalBytes' in gpu)) {
    throw wrongType(option, 'a name, a GpuSample or { totalBytes, freeBytes }', gpu);
  }
  return measuredTarget(gpu, option);
}

export function targetOfCard(card: Card): Target {
  const assumptions = card.isMeasured
    ? []
    : [`The usable memory of ${fullName(card)} is worked out from its nominal size.`];
  const { usableBytes, isUnified } = card;
  if (isUnified) assumptions.push(UNIFIED_NOTE);
  return { name: fullName(card), chip: card, availableBytes: usableBytes, takenBytes: 0, isUnified, assumptions };
}

function namedTarget(name: string, option: string): Target {
  checkText(option, name);
  const cards = cardsNamed(name);
  if (cards[0] === undefined) {
    const bySize = 'its size (--gpu 24GB on the command line, { totalBytes } in code)';
    throw outOfRange(option, `a known GPU (the nearest are ${nearestCards(name)}), ${bySize} or a GpuSample`, name);
  }
  const target = targetOfCard(cards[0]);
  if (cards.length > 1) {
    const sizes = cards.map((card) => `${card.gigabytes} GB`).join(' and ');
    target.assumptions.push(`${cards[0].name} comes with ${sizes}; the smallest is assumed.`);
  }
  return target;
}

function measuredTarget(gpu: Exclude<Gpu, string>, option: string): Target {
  const { totalBytes, freeBytes = null } = gpu;
  const { name = null, usedBytes = null, unifiedMemory: isUnified = false } = 'usedBytes' in gpu ? gpu : {};
  if (totalBytes !== null) checkNumber(`${option}.totalBytes`, totalBytes, { min: 1 });
  if (freeBytes !== null) checkNumber(`${option}.freeBytes`, freeBytes, { min: 0, max: totalBytes ?? undefined });

  const availableBytes = freeBytes ?? (totalBytes === null ? null : totalBytes - (usedBytes ?? 0));
  const takenBytes = usedBytes ?? (totalBytes ?? 0) - (availableBytes ?? 0);
  const card = name === null ? undefined : cardsNamed(name)[0];
  const assumptions = card ? [] : [USUAL_CHIP_NOTE];
  if (availableBytes === null) assumptions.push('The GPU did not report its memory, so there is no verdict.');
  else if (takenBytes > 0) assumptions.push(`Other processes keep the ${formatBytes(takenBytes)} that they hold.`);
  if (isUnified) assumptions.push(UNIFIED_NOTE);
  const chip = card ?? USUAL_CHIP;
  return { name, chip, availableBytes, takenBytes: Math.max(0, takenBytes), isUnified, assumptions };
}
