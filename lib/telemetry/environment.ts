// Where a child's environment works differently on Windows.
import type { Environment } from '../contract/environment';

/** Windows ignores the case of `name`, and a copy of `process.env` does not. Node passes on the first in this order. */
export function variableIn(env: Environment, name: string): string | undefined {
  if (process.platform !== 'win32') return env[name];
  const spellings = Object.keys(env).filter((key) => key.toUpperCase() === name);
  return env[spellings.sort()[0] ?? name];
}

/** On Windows, Python writes to a pipe in the local code page, and dies of a character that a console would show. */
export function pythonOutputEnv(inherited: Environment): Record<string, string> {
  const isNeeded = process.platform === 'win32' && variableIn(inherited, 'PYTHONIOENCODING') === undefined;
  return isNeeded ? { PYTHONIOENCODING: 'utf-8' } : {};
}
