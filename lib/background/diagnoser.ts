import type { DiagnoseOptions, Diagnosis } from '../contract/diagnosis';
import { LogSieve } from '../formats/failures/sieve';
import { awaitedCalculator } from './calculator';
import type { Later } from './later';

/** `createDiagnoser` for options that need no check. Its conclusion may take a plan, so it is drawn in the background. */
export function backgroundDiagnoser(options: DiagnoseOptions): { push(text: string): void; end(): Later<Diagnosis> } {
  const sieve = new LogSieve();
  let result: Later<Diagnosis> | undefined;
  return {
    push: (text) => sieve.push(text),
    end: () => (result ??= awaitedCalculator().run('diagnose', sieve.end(), options)),
  };
}
