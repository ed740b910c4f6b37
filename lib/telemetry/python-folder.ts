import { join } from 'node:path';
import { packageFolder } from './package-folder';

/** The package's python/. It is looked up on use, so that a bundle without it works until then. */
export function pythonFolder(): string {
  return join(packageFolder(), 'python');
}
