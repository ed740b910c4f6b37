import type { DiagnoseOptions, Diagnoser, Diagnosis, Evidence, Figures } from '../contract/diagnosis';
import { wrongType } from '../contract/misuse';
import type { LogLine } from '../formats/failures/clean';
import { linesOf } from '../formats/failures/messages';
import { LogSieve, type Piece } from '../formats/failures/sieve';
import { findCause } from './cause';
import { withCures } from './leak-blame';
import { withProbe } from './leaks';
import { checkOptions } from './options';
import { findPhase, isSimulated } from './phase';
import { remediesFor } from './remedies';
import { readRun, type Run } from './run';
import { Sizing } from './sizing';
import { wontHelp } from './wont-help';

const LONGEST_EVIDENCE = 600;
const MOST_EVIDENCE = 12;

/** Why a job died, from its output. */
export function diagnose(log: string, options: DiagnoseOptions = {}): Diagnosis {
  if (typeof log !== 'string') throw wrongType('log', 'the text of a log', log);
  const diagnoser = createDiagnoser(options);
  diagnoser.push(log);
  return diagnoser.end();
}

/** `diagnose` for a stream or a huge log. It keeps a bounded part of the text. */
export function createDiagnoser(options: DiagnoseOptions = {}): Diagnoser {
  checkOptions(options);
  const sieve = new LogSieve();
  let result: Diagnosis | undefined;
  return {
    push(text) {
      if (typeof text !== 'string') throw wrongType('text', "a string (call the stream's setEncoding first)", text);
      if (result) throw new TypeError('push() came after end(); create another diagnoser for another log');
      sieve.push(text);
    },
    end: () => (result ??= conclude(sieve.end(), options)),
  };
}

export function conclude(pieces: readonly Piece[], options: DiagnoseOptions): Diagnosis {
  return diagnosisOf(readRun(pieces, options));
}

export function diagnosisOf(run: Run): Diagnosis {
  const sizing = new Sizing(run);
  const { finding, leaks, holders } = withProbe(findCause(run, sizing), run);
  const { phase, proof } = findPhase(run);
  const { cause, isCertain } = finding;
  const message = run.failure ? linesOf(run.failure) : [];
  return {
    cause,
    isCertain,
    phase,
    program: run.program?.name ?? null,
    figures: figuresOf(run),
    job: Object.keys(run.job).length > 0 ? run.job : null,
    gpu: run.gpu,
    summary: [finding.summary, ...(isSimulated(run, phase) ? sizing.remarks(cause) : [])].join(' '),
    evidence: evidenceOf(run.lines, [...(finding.proof ?? []), ...(proof === undefined ? [] : [proof]), ...message]),
    leaks,
    holders,
    remedies: withCures(remediesFor({ run, sizing, finding, phase }), leaks, finding.leaks ?? []),
    wontHelp: wontHelp(finding, phase, run),
  };
}

function figuresOf({ sizes }: Run): Figures {
  return {
    requestedBytes: sizes.requested ?? null,
    // A Mac's GPU has no memory of its own, only the limit that MPS prints beside its other allocations.
    totalBytes: sizes.total ?? (sizes.other === undefined ? undefined : sizes.pool) ?? null,
    freeBytes: sizes.free ?? null,
    allocatedBytes: sizes.allocated ?? sizes.used ?? null,
    reservedBytes: sizes.reserved ?? null,
  };
}

function evidenceOf(lines: readonly LogLine[], indices: readonly number[]): Evidence[] {
  return [...new Set(indices)]
    .slice(0, MOST_EVIDENCE)
    .sort((a, b) => a - b)
    .flatMap((index) => (lines[index] ? [{ line: lines[index].number, text: excerpt(lines[index].text) }] : []));
}

/** Of a long line, the part that speaks of memory. */
function excerpt(text: string): string {
  const start = text.length > LONGEST_EVIDENCE ? Math.max(0, text.search(/of memory|OOM|killed/i) - 100) : 0;
  return text.slice(start, start + LONGEST_EVIDENCE);
}
