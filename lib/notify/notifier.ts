import { hostname } from 'node:os';
import type { WatchEvent } from '../contract/events';
import type { JobEvent, JobResult } from '../contract/run';
import type { Watcher } from '../watch/watcher';
import { bodyOf, type Origin } from './body';
import { newsOfError, newsOfEvent, newsOfProcessEnd, newsOfResult, type News } from './news';
import { Outbox } from './outbox';
import type { Subject } from './subject';
import { webhookAt } from './webhook';

export interface Target {
  url: string;
  /** The flag or the variable that gave it, which messages name in its place. */
  setting: string;
}

/** Tells a webhook what happens to a job, or to the GPUs that are watched. Only `close` waits. */
export class Notifier {
  readonly #origin: Origin;
  readonly #outbox: Outbox;

  constructor({ url, setting }: Target, { name, secrets }: Subject, warn: (message: string) => void) {
    this.#origin = { name, host: hostname(), secrets: [...secrets, url] };
    this.#outbox = new Outbox(webhookAt(url, setting), (problem) =>
      warn(`A notification may be lost: ${problem}. Check ${setting}. This is said only once.`),
    );
  }

  /** By listeners, so that a slow reader of our output holds no message back. */
  follow(watcher: Watcher): void {
    watcher.on('oom-risk', (risk) => this.event({ type: 'oom-risk', ...risk }));
    watcher.on('risk-cleared', (cleared) => this.event({ type: 'risk-cleared', ...cleared }));
    watcher.on('leak', (leak) => this.event({ type: 'leak', ...leak }));
  }

  event(event: WatchEvent | JobEvent): void {
    this.#send(newsOfEvent(event));
  }

  result(result: JobResult): void {
    this.#send(newsOfResult(result));
  }

  error(error: unknown): void {
    this.#send(newsOfError(error));
  }

  processEnded(pid: number): void {
    this.#send(newsOfProcessEnd(pid));
  }

  close(cutShort: AbortSignal): Promise<void> {
    return this.#outbox.close(cutShort);
  }

  #send(news: News | null): void {
    if (news) this.#outbox.add(bodyOf(news, this.#origin, Date.now()));
  }
}
