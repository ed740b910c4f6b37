import type { Assessment, DeviceEvent, Holder, OomRisk, RiskCause, WatcherEvents } from '../../contract/events';
import { creepMessage, remediesFor, riskMessage } from './advice';
import { hasComeFree, isFull, type Room } from './fullness';
import { SEVERITY, UNKNOWN_OUTLOOK, type Outlook } from '../trend/outlook';
import { leakAdvice, probeHint, type LeakAdvice } from '../probe/leak-advice';
import type { NamedLeaks } from '../probe/named-leaks';
import type { Schedule } from '../progress/schedule';
import { inSteps } from '../trend/step-outlook';

export type Emit = <Type extends keyof WatcherEvents>(type: Type, payload: WatcherEvents[Type][0]) => void;

/** What an alarm needs to word an event. It is asked for only when there is one. */
export interface Circumstances {
  device: DeviceEvent;
  subject: string;
  cause: RiskCause;
  process: Holder | null;
}

const HOLD_EPOCHS = 3;
const HOLD_SHARE_OF_GROWTH = 0.15;
const SHORT_HOLD_SECONDS = 120;
/** Harmless growth is worth a word only once it has outlasted a job's start. */
const SUSTAINED_SECONDS = 300;

/** Keeps a state on for a while after its cause was last seen, so that a noisy run does not switch it to and fro. */
class Hold {
  #until = { epoch: -Infinity, seconds: -Infinity };

  extend({ basis, growingSince }: Outlook, { epochsCompleted, now }: Schedule): void {
    const grownFor = now - (growingSince ?? now);
    const seconds = Math.max(HOLD_SHARE_OF_GROWTH * grownFor, Math.min(grownFor / 2, SHORT_HOLD_SECONDS));
    this.#until =
      basis === 'epoch'
        ? { epoch: epochsCompleted + HOLD_EPOCHS, seconds: -Infinity }
        : { epoch: -Infinity, seconds: now + seconds };
  }

  release(): void {
    this.#until = { epoch: -Infinity, seconds: -Infinity };
  }

  isOn({ epochsCompleted, now }: Schedule): boolean {
    return epochsCompleted < this.#until.epoch || now <= this.#until.seconds;
  }
}

/** Turns a stream of outlooks on one kind of memory into `creep`, `oom-risk` and `risk-cleared`. */
export class Alarm {
  readonly #schedule: Schedule;
  readonly #emit: Emit;
  readonly #leaks: NamedLeaks;
  readonly #explain: (outlook: Outlook) => Circumstances;
  readonly #creepHold = new Hold();
  readonly #riskHold = new Hold();
  #isCreeping = false;
  #risk: OomRisk | null = null;
  /** The latest outlook that bore the risk out. */
  #grounds = UNKNOWN_OUTLOOK;
  /** Since the risk was raised. */
  #hasFilled = false;
  #isJobGone = false;

  constructor(schedule: Schedule, emit: Emit, leaks: NamedLeaks, explain: (outlook: Outlook) => Circumstances) {
    this.#schedule = schedule;
    this.#emit = emit;
    this.#leaks = leaks;
    this.#explain = explain;
  }

  get risk(): OomRisk | null {
    return this.#risk;
  }

  get isQuiet(): boolean {
    return !this.#isCreeping && this.#risk === null;
  }

  /** `room` is null where it is not known. */
  update(outlook: Outlook, room: Room | null): void {
    this.#updateCreep(outlook);
    if (outlook.level !== 'ok') {
      [this.#grounds, this.#isJobGone] = [outlook, false];
      this.#riskHold.extend(outlook, this.#schedule);
      if (SEVERITY[outlook.level] > SEVERITY[this.#risk?.level ?? 'ok']) this.#raise(outlook, outlook.level);
      else if (this.#hasLearntItsLeak(outlook)) this.#raise(outlook, this.#risk!.level);
    }
    if (this.#risk === null) return;
    // Growth also stops when there is no room for more.
    if (room && this.#isOutOfRoom(room)) {
      this.#hasFilled = true;
      this.#riskHold.extend(this.#grounds, this.#schedule);
    } else if (outlook.level === 'ok' && (this.#schedule.isFinished || !this.#riskHold.isOn(this.#schedule))) {
      this.#clear(outlook, this.#risk);
    }
  }

  /** The next update is taken at its word. */
  restart(): void {
    this.#creepHold.release();
    this.#riskHold.release();
    this.#isJobGone = true;
  }

  assess(outlook: Outlook): Assessment {
    const { trend, growthBytesPerEpoch, growthBytesPerSecond, epochsLeft, secondsLeft } = outlook;
    const risk = this.#risk;
    return {
      trend,
      level: risk?.level ?? 'ok',
      growthBytesPerEpoch,
      growthBytesPerSecond,
      epochsLeft,
      secondsLeft,
      ...inSteps(outlook, this.#schedule),
      risk,
    };
  }

  #hasLearntItsLeak(outlook: Outlook): boolean {
    const { leaks, cause } = this.#risk!;
    return leaks.length === 0 && this.#leaks.standing.length > 0 && this.#advice(outlook, cause).leaks.length > 0;
  }

  #advice({ growthBytesPerSecond, growingSince }: Outlook, cause: RiskCause): LeakAdvice {
    const { now } = this.#schedule;
    return leakAdvice(this.#leaks, cause, (growthBytesPerSecond ?? 0) * (now - (growingSince ?? now)));
  }

  /** The next job may live close to the limit, and must not inherit the risk. */
  #isOutOfRoom(room: Room): boolean {
    return this.#hasFilled && !this.#isJobGone ? !hasComeFree(room) : isFull(room);
  }

  #clear(outlook: Outlook, { cause }: OomRisk): void {
    const outcome = this.#hasFilled ? 'came-true' : this.#isJobGone ? 'job-gone' : 'averted';
    [this.#risk, this.#hasFilled] = [null, false];
    this.#emit('risk-cleared', { ...this.#explain(outlook).device, cause, outcome });
  }

  #updateCreep(outlook: Outlook): void {
    if (outlook.trend !== 'creep') {
      this.#isCreeping &&= this.#creepHold.isOn(this.#schedule);
      return;
    }
    this.#creepHold.extend(outlook, this.#schedule);
    const isSustained = outlook.basis === 'epoch' || this.#schedule.now - outlook.growingSince! >= SUSTAINED_SECONDS;
    if (this.#isCreeping || (outlook.level === 'ok' && !isSustained)) return;

    this.#isCreeping = true;
    const { device, subject, cause, process } = this.#explain(outlook);
    const { growthBytesPerEpoch, growthBytesPerSecond } = outlook;
    const { growthBytesPerStep } = inSteps(outlook, this.#schedule);
    const rates = { growthBytesPerEpoch, growthBytesPerSecond, growthBytesPerStep };
    const memory = cause === 'host-ram' ? 'host' : 'gpu';
    const more = [...this.#advice(outlook, cause).sentences, ...probeHint(this.#leaks, cause)];
    const message = [creepMessage(subject, rates, process), ...more].join(' ');
    this.#emit('creep', { ...device, memory, ...rates, process, message });
  }

  #raise(outlook: Outlook, level: OomRisk['level']): void {
    const { device, subject, cause, process } = this.#explain(outlook);
    const { epochsLeft, secondsLeft, growthBytesPerEpoch, growthBytesPerSecond } = outlook;
    const steps = inSteps(outlook, this.#schedule);
    const advice = this.#advice(outlook, cause);
    const forecast = riskMessage(subject, { ...outlook, ...steps }, cause, process, this.#schedule);
    this.#risk = {
      ...device,
      level,
      cause,
      epochsLeft,
      secondsLeft,
      growthBytesPerEpoch,
      growthBytesPerSecond,
      ...steps,
      process,
      leaks: advice.leaks,
      message: [forecast, ...advice.sentences].join(' '),
      remedies: advice.remedies(remediesFor(cause, outlook, process)),
    };
    this.#emit('oom-risk', structuredClone(this.#risk));
  }
}
