// Advice that depends on the system that the job ran on, which is known only from the log.
import type { Remedy } from '../contract/remedy';
import type { Run } from './run';

const WINDOWS =
  /(?:^|[\s"'(])[A-Za-z]:\\|\\site-packages\\|\[WinError |expandable_segments not supported on this platform/;
const WSL = /\bWSL2?\b|\/usr\/lib\/wsl\/|(?:^|[\s"'(])\/mnt\/[a-z]\//;
const WSL_CAUTION = 'Under WSL2 it crashes on some cards with a driver before R615: if it does, turn it off again.';

export function platformOf({ lines }: Run): 'windows' | 'wsl' | null {
  // A report from WSL often shows the Windows prompt too.
  if (lines.some(({ text }) => WSL.test(text))) return 'wsl';
  return lines.some(({ text }) => WINDOWS.test(text)) ? 'windows' : null;
}

export function forPlatform(remedies: Remedy[], run: Run): Remedy[] {
  const isExpandable = ({ id }: Remedy): boolean => id === 'expandable-segments';
  const platform = remedies.some(isExpandable) ? platformOf(run) : null;
  if (platform === 'windows') return remedies.filter((remedy) => !isExpandable(remedy));
  if (platform === null) return remedies;
  return remedies.map((remedy) =>
    isExpandable(remedy) ? { ...remedy, text: `${remedy.text} ${WSL_CAUTION}` } : remedy,
  );
}
