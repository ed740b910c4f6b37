import { messageOf } from '../contract/error';
import type { JobEvent, JobWarning } from '../contract/run';
import { warn } from '../telemetry/warn';
import type { RunOptions } from './options';

type WithoutAttempt<Event> = Event extends unknown ? Omit<Event, 'attempt'> : never;

/** Tells the caller what happens. A listener that fails does not harm the job. */
export class Announcer {
  readonly #onEvent: RunOptions['onEvent'];
  #lastComplaint = '';

  readonly warnings: JobWarning[] = [];
  attempt = 1;

  constructor(onEvent: RunOptions['onEvent']) {
    this.#onEvent = onEvent;
  }

  emit(payload: WithoutAttempt<JobEvent>): void {
    const event = { ...payload, attempt: this.attempt };
    if (this.#onEvent) {
      new Promise((resolve) => resolve(this.#onEvent!(structuredClone(event)))).catch((error) => this.#complain(error));
    } else if (event.type === 'change') {
      warn(event.reason, 'job-changed');
    } else if (event.type === 'warning' || event.type === 'source-error') {
      warn(event.message, event.code);
    } else if (event.type === 'waiting' && event.reason !== 'leases' && event.reason !== 'queue') {
      // Such a wait may never end.
      warn(`runJob is waiting for a GPU. ${event.message}`, 'still-waiting');
    }
  }

  /** Once a run for each code. */
  warn(code: string, message: string): void {
    if (this.warnings.some((warning) => warning.code === code)) return;
    this.warnings.push({ code, message });
    this.emit({ type: 'warning', code, message });
  }

  #complain(error: unknown): void {
    const message = `onEvent threw: ${messageOf(error)}`;
    if (message !== this.#lastComplaint) warn(message, 'listener-threw');
    this.#lastComplaint = message;
  }
}
