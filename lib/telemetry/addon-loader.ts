import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Addon } from '../../types/addon';
import { messageOf } from '../contract/error';
import { enableNpmRebuild } from './compiling';
import { packageFolder } from './package-folder';

export type LoadedAddon =
  | { addon: Addon; problem: null }
  /** `folder` is null in a bundle that has no installed package near it. */
  | { addon: null; problem: string; folder: string | null };

let loaded: LoadedAddon | undefined;

export function loadAddon(): LoadedAddon {
  return (loaded ??= load());
}

function load(): LoadedAddon {
  let folder: string | null = null;
  try {
    folder = packageFolder();
    const findBuild = createRequire(join(folder, 'package.json'))('node-gyp-build') as (root: string) => Addon;
    return { addon: findBuild(folder), problem: null };
  } catch (error) {
    if (folder !== null) enableNpmRebuild(folder);
    return { addon: null, problem: messageOf(error).split('\n')[0]!, folder };
  }
}
