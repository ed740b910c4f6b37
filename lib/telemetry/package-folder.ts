import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import callsites from 'callsites';

/** Where watchgpu is installed. It is looked up by name, so that it is also found from inside a bundle. */
export function packageFolder(): string {
  // An ES bundle by esbuild has no `__filename`, and CommonJS may not ask for `import.meta`.
  const thisFile = typeof __filename === 'string' ? __filename : callsites()[0]!.getFileName()!;
  return dirname(createRequire(thisFile).resolve('watchgpu/package.json'));
}
