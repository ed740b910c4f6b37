// rich, which draws Lightning's bar, prints nothing on a pipe until the run is over. It can be told that it has a
// terminal. It then also colours, redraws, wraps the job's own lines and moves stderr to stdout, which would ruin a log.
import type { Environment } from '../contract/environment';
import { isTerminal, type Outputs } from './destinations';

const AS_TERMINAL = { TTY_COMPATIBLE: '1', TTY_INTERACTIVE: '1' };
/** rich draws nothing on these. */
const DUMB_TERMINAL = /^(?:dumb|unknown)$/i;

/** What to add to the job's environment. `isWatched`: its epochs are of use even if nobody sees the bar. */
export function richBarEnv(inherited: Environment, outputs: Outputs, isWatched: boolean): Record<string, string> {
  const { stdout = process.stdout, stderr = process.stderr } = outputs;
  const hasChosen = Object.keys(AS_TERMINAL).some((name) => inherited[name] !== undefined);
  if (hasChosen || DUMB_TERMINAL.test(inherited.TERM ?? '')) return {};
  const isShown = isTerminal(stdout) && isTerminal(stderr);
  const isUnseen = stdout === 'ignore' && stderr === 'ignore';
  return isShown || (isUnseen && isWatched) ? { ...AS_TERMINAL } : {};
}
