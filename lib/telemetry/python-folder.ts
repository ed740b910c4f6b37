import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** The package's python/. It is looked up on use, so that a bundle without it works until then. */
export function pythonFolder(): string {
  return join(dirname(createRequire(__filename).resolve('watchgpu/package.json')), 'python');
}
