// Serves all of this process's waiters and leases, with one reading of the ledger and the GPUs a round.
import { messageOf } from '../contract/error';
import type { WaitStatus } from '../contract/lease';
import type { GpuSample } from '../contract/sample';
import { baselineKeeper, type BaselineKeeper } from './baseline-keeper';
import { baselineReader, type CardBaselines } from './card-baseline';
import { isLabel, isWaiting, type Entry, type Need } from './entry';
import { liveEntries, readWithHolders, type OwnedFile } from './live-entries';
import { HEARTBEAT_MS } from './ledger';
import { mayBeNested, unnested } from './nesting';
import { decide, overclaimed, type Decision } from './queue';
import { roomsOf, worseOf, type Room } from './room';
import type { Machine } from './machine';
import { statusOf } from './wait-status';

export interface Waiter {
  name: string | undefined;
  gpus: number;
  /** On the feed's steady clock. It is looked at once more then. */
  deadline: number;
  /** Called again, with `isStuck`, while memory without a lease is in its way. */
  needsOn(samples: GpuSample[], baselines: CardBaselines, isStuck: boolean): Promise<Need[]>;
  /** `bytes` are what is set aside on each of `devices`. */
  onAdmitted(devices: GpuSample[], bytes: number[], samples: GpuSample[]): void;
  onWaiting(status: WaitStatus): void;
  onFailure(error: unknown): void;
}

export interface Registration {
  attach(pid: number): Promise<void>;
  leave(): Promise<void>;
}

/** Rooms change soonest after a lease has begun or ended. Listing processes holds the driver's lock, so not for long. */
const QUICKEST_POLL_MS = 100;
const SLOWEST_POLL_MS = 1000;
const POLL_SHARE_OF_TIME_UNCHANGED = 0.25;
/** How far a deadline is stretched for another process's claim to be confirmed, attached or withdrawn. */
const SETTLING_MS = 2000;

export class Scheduler {
  readonly #machine: Machine;
  readonly #id = crypto.randomUUID();
  readonly #entries = new Set<Entry>();
  readonly #waiters = new Map<Entry, Waiter>();
  readonly #keepers = new Map<Entry, BaselineKeeper[]>();
  readonly #readBaselines = baselineReader();
  #arrivals = 0;
  #isBusy = false;
  #isDue = false;
  #reading = new AbortController();
  #cancelTimer: (() => void) | null = null;
  #unchanged = { leases: '', since: 0 };
  #writing: Promise<void> = Promise.resolve();
  #nextWrite: Promise<void> | null = null;

  constructor(machine: Machine) {
    this.#machine = machine;
  }

  /** Never calls the waiter before it has returned. */
  enter(waiter: Waiter): Registration {
    const entry = this.#newEntry(waiter.name, waiter.gpus);
    this.#waiters.set(entry, waiter);
    return this.#register(entry);
  }

  /** Makes a job that takes no lease known by its name, once it is attached. */
  label(name: string): Registration {
    return this.#register(this.#newEntry(name, 1));
  }

  #newEntry(name: string | undefined, gpus: number): Entry {
    const { feed, processes } = this.#machine;
    return {
      id: `${this.#id}-${String(this.#arrivals++).padStart(10, '0')}`,
      since: feed.time(),
      holder: processes.identify(process.pid),
      scope: processes.scope,
      gpus,
      needs: [],
      claims: [],
      isTentative: false,
      job: null,
      name,
    };
  }

  #register(entry: Entry): Registration {
    const { feed, processes } = this.#machine;
    this.#entries.add(entry);
    this.#wake();
    return {
      attach: (pid) => {
        entry.job = { ...processes.identify(pid), since: feed.time() };
        return this.#publishIfAble();
      },
      leave: () => {
        for (const collection of [this.#entries, this.#waiters, this.#keepers]) collection.delete(entry);
        if (this.#entries.size === 0) this.#reading.abort();
        this.#wake();
        return this.#publishIfAble();
      },
    };
  }

  #wake(): void {
    this.#setTimer();
    this.#isDue = true;
    if (!this.#isBusy) void this.#work();
  }

  #setTimer(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = null;
    if (this.#entries.size === 0) return;
    const now = this.#machine.feed.now();
    const isAwaited = this.#waiters.size > 0;
    let ms = isAwaited
      ? Math.min(SLOWEST_POLL_MS, (now - this.#unchanged.since) * POLL_SHARE_OF_TIME_UNCHANGED)
      : HEARTBEAT_MS;
    for (const { deadline } of this.#waiters.values()) if (deadline > now) ms = Math.min(ms, deadline - now);
    this.#cancelTimer = this.#machine.after(Math.max(QUICKEST_POLL_MS, Math.ceil(ms)), isAwaited, () => this.#wake());
  }

  async #work(): Promise<void> {
    this.#isBusy = true;
    // Calls made in the same turn share a round, which does not lengthen that turn.
    await this.#machine.yieldTurn();
    while (this.#isDue && this.#entries.size > 0) {
      this.#isDue = false;
      this.#reading = new AbortController();
      try {
        await this.#round();
      } catch (error) {
        for (const waiter of [...this.#waiters.values()]) waiter.onFailure(error);
      }
      this.#setTimer();
    }
    this.#isBusy = false;
  }

  async #round(): Promise<void> {
    const { feed, ledger, processes } = this.#machine;
    const hasBaselines = [...this.#entries].some(({ claims }) => claims.some((claim) => claim.unlistedBytes > 0));
    if (this.#waiters.size === 0 && !hasBaselines) return this.#publish();

    // The ledger comes first, so that the memory of a job whose lease has just ended is not missed.
    const files = await this.#readLedger();
    const samples = await this.#readGpus();
    if (samples === null) return this.#publish();
    const { entries: others, abandoned } = liveEntries(files, samples, processes);
    const roomsIn = (reading: GpuSample[]): Map<string, Room> =>
      roomsOf(reading, this.#counted(others), processes, feed.time());
    const decideOn = (rooms: Map<string, Room>): [Entry, Decision][] =>
      [...decide(this.#counted(others), rooms, feed.time())].filter(([entry]) => this.#entries.has(entry));

    let rooms = roomsIn(samples);
    const baselines = this.#readBaselines(rooms, feed.now());
    this.#keepBaselines(rooms);
    this.#noteLeases(others);
    const newcomers = [...this.#waiters.keys()].filter(({ needs }) => needs.length === 0);
    await this.#size(newcomers, (waiter) => waiter.needsOn(samples, baselines, false));
    rooms = roomsIn(samples);
    const stuck = decideOn(rooms).flatMap(([entry, decision]) => (decision === 'other-processes' ? entry : []));
    if (stuck.length > 0) await this.#size(stuck, (waiter) => waiter.needsOn(samples, baselines, true));
    let decisions = decideOn(rooms);
    if (decisions.some(([, decision]) => Array.isArray(decision))) {
      const later = await this.#readGpus();
      if (later === null) return;
      rooms = roomsIn(worseOf(samples, later));
      decisions = decideOn(rooms);
      await this.#claim(decisions, rooms, later);
    }
    await this.#publish();
    this.#tellWaiters(decisions, rooms, others);
    await Promise.all(abandoned.map((file) => ledger.discard(file)));
  }

  /** Claims are written first and checked after. Of two processes that race, at least one sees the other and yields. */
  async #claim(decisions: [Entry, Decision][], rooms: Map<string, Room>, samples: GpuSample[]): Promise<void> {
    const claimants = decisions.flatMap(([entry, claims]) =>
      Array.isArray(claims) ? Object.assign(entry, { claims, isTentative: true }) : [],
    );
    await this.#publish();
    const { entries: others } = liveEntries(await this.#readLedger(), samples, this.#machine.processes);
    const contested = overclaimed(rooms, this.#counted(others));
    for (const entry of claimants) {
      const waiter = this.#waiters.get(entry);
      if (waiter === undefined) continue;
      entry.isTentative = false;
      if (entry.claims.some(({ device }) => contested.has(device))) {
        entry.claims = [];
        this.#isDue = true;
        continue;
      }
      entry.leasedSince = this.#machine.feed.time();
      this.#waiters.delete(entry);
      this.#keepers.set(entry, entry.claims.map(baselineKeeper));
      const devices = entry.claims.map(({ device }) => structuredClone(samples.find(({ id }) => id === device)!));
      waiter.onAdmitted(
        devices,
        entry.claims.map(({ bytes }) => bytes),
        samples,
      );
    }
  }

  #tellWaiters(decisions: [Entry, Decision][], rooms: Map<string, Room>, others: Entry[]): void {
    const isUnsettled =
      others.some(({ isTentative }) => isTentative) || mayBeNested(others, process.pid, this.#machine.processes);
    for (const [entry, decision] of decisions) {
      const waiter = this.#waiters.get(entry);
      if (waiter === undefined || Array.isArray(decision)) continue;
      // Otherwise racers could all give up, each for another's claim, and leave the GPU empty.
      const overdueMs = this.#machine.feed.now() - waiter.deadline;
      if (isUnsettled && overdueMs >= 0 && overdueMs < SETTLING_MS) continue;
      waiter.onWaiting(statusOf(entry, decision, rooms));
    }
  }

  async #size(entries: Entry[], needsOf: (waiter: Waiter) => Promise<Need[]>): Promise<void> {
    for (const entry of entries) {
      const waiter = this.#waiters.get(entry);
      if (waiter === undefined) continue;
      try {
        entry.needs = await needsOf(waiter);
      } catch (error) {
        waiter.onFailure(error);
      }
      await this.#machine.yieldTurn();
    }
  }

  #counted(others: Entry[]): Entry[] {
    return unnested([...others, ...this.#sizedEntries()], process.pid, this.#machine.processes);
  }

  #sizedEntries(): Entry[] {
    return [...this.#entries].filter(({ needs }) => needs.length > 0);
  }

  #keepBaselines(rooms: Map<string, Room>): void {
    for (const [{ claims }, keepers] of this.#keepers) {
      for (const [i, { device }] of claims.entries()) {
        if (rooms.has(device)) keepers[i]!(rooms.get(device)!, this.#machine.feed.now());
      }
    }
  }

  #noteLeases(others: Entry[]): void {
    const leases = [...others, ...this.#entries].flatMap((entry) => (isWaiting(entry) ? [] : entry.id)).join();
    if (leases !== this.#unchanged.leases) this.#unchanged = { leases, since: this.#machine.feed.now() };
  }

  /** A driver that fails turns newcomers away. Those who are already in the queue wait for it to recover. */
  async #readGpus(): Promise<GpuSample[] | null> {
    const { signal } = this.#reading;
    try {
      return signal.aborted ? null : await this.#machine.feed.read(signal);
    } catch (error) {
      if (signal.aborted) return null;
      for (const [{ needs }, waiter] of [...this.#waiters]) {
        if (needs.length === 0) waiter.onFailure(error);
        else waiter.onWaiting({ reason: 'driver', message: messageOf(error), devices: [] });
      }
      return null;
    }
  }

  #readLedger(): Promise<OwnedFile[]> {
    const { ledger, processes } = this.#machine;
    return readWithHolders(() => ledger.read(), processes).catch((cause) => (this.#machine.onLedgerFault(cause), []));
  }

  /** Resolves when the entries as they are now, or as they are later, have been written. */
  #publish(): Promise<void> {
    if (this.#nextWrite) return this.#nextWrite;
    const write = this.#writing.then(() => {
      this.#nextWrite = null;
      const entries = [...this.#sizedEntries(), ...[...this.#entries].filter(isLabel)];
      return this.#machine.ledger.write(entries).catch((cause) => this.#machine.onLedgerFault(cause));
    });
    this.#writing = write.catch(() => {});
    return (this.#nextWrite = write);
  }

  /** A job that has its lease is not disturbed by a fault of the ledger. The next round writes again. */
  #publishIfAble(): Promise<void> {
    return this.#publish().catch(() => {});
  }
}
