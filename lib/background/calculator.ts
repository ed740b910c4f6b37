import { SimulationCache } from '../estimate/simulation-cache';
import { keptAlive, type Later } from './later';
import { perform, type Arguments, type Result, type TaskName } from './tasks';
import { inBackground } from './thread';

/** Where slow work is done. */
export interface Calculator {
  /** It answers before it returns. */
  readonly isInline: boolean;
  run<Name extends TaskName>(name: Name, ...args: Arguments<Name>): Later<Result<Name>>;
}

/** For a simulated or recorded clock, which does not wait for a thread. */
export function inlineCalculator(): Calculator {
  const cache = new SimulationCache();
  return { isInline: true, run: (name, ...args) => perform(cache, name, args) };
}

/** The process may exit while it works. */
export function backgroundCalculator(): Calculator {
  return { isInline: false, run: (name, ...args) => inBackground(name, args) };
}

/** The process stays for each answer, until `signal` fires: the answer is then rejected with `error()`. */
export function awaitedCalculator(abort?: { signal: AbortSignal; error(): Error }): Calculator {
  const run: Calculator['run'] = (name, ...args) => {
    if (abort?.signal.aborted) return Promise.reject(abort.error());
    return keptAlive(
      new Promise((resolve, reject) => {
        const onAbort = (): void => reject(abort!.error());
        abort?.signal.addEventListener('abort', onAbort);
        void inBackground(name, args)
          .finally(() => abort?.signal.removeEventListener('abort', onAbort))
          .then(resolve, reject);
      }),
    );
  };
  return { isInline: false, run };
}
