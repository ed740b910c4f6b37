import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Addon } from '../../types/addon';
import { messageOf } from '../contract/error';
import { packageFolder } from './package-folder';

export type LoadedAddon = { addon: Addon; problem: null } | { addon: null; problem: string };

let loaded: LoadedAddon | undefined;

export function loadAddon(): LoadedAddon {
  try {
    loaded ??= loadFrom(packageFolder());
  } catch (error) {
    loaded = { addon: null, problem: messageOf(error).split('\n')[0]! };
  }
  return loaded;
}

function loadFrom(folder: string): LoadedAddon {
  const findBuild = createRequire(join(folder, 'package.json'))('node-gyp-build') as (root: string) => Addon;
  return { addon: findBuild(folder), problem: null };
}
