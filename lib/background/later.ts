// For code that stays synchronous where its answers come at once.
export type Later<Value> = Value | Promise<Value>;

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function whenKnown<Value, Next>(value: Later<Value>, use: (value: Value) => Later<Next>): Later<Next> {
  return value instanceof Promise ? value.then(use) : use(value);
}

/** Keeps the process from exiting until `work` has settled. */
export function keptAlive<Value>(work: Promise<Value>): Promise<Value> {
  const timer = setInterval(() => {}, LONGEST_TIMER_MS);
  return work.finally(() => clearInterval(timer));
}
