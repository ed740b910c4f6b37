// The file through which the probe in a job reaches its watcher.
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { messageOf } from '../contract/error';
import type { Environment } from '../contract/environment';
import { variableIn } from '../telemetry/environment';
import { pythonFolder } from '../telemetry/python-folder';
import type { Announcer } from './announcer';

export interface ProbeChannel {
  path: string;
  env: Record<string, string>;
  remove(): Promise<void>;
}

/** Only a probe makes the file. Without `isInjected`, that takes an import in the job's own script. */
export function probeChannel(
  isInjected: boolean,
  inherited: Environment,
  announcer: Pick<Announcer, 'warn'>,
): ProbeChannel {
  const path = resolve(tmpdir(), `watchgpu-probe-${crypto.randomUUID()}.jsonl`);
  const env: ProbeChannel['env'] = { WATCHGPU_PROBE: path };
  const ownPath = variableIn(inherited, 'PYTHONPATH');
  try {
    if (isInjected) env.PYTHONPATH = [join(pythonFolder(), 'probe'), ownPath || []].flat().join(delimiter);
  } catch (error) {
    announcer.warn('no-probe', `The job runs without the probe, whose files are missing: ${messageOf(error)}`);
  }
  return { path, env, remove: () => rm(path, { force: true }).catch(() => {}) };
}
