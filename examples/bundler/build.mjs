// node build.mjs && node dist/app.mjs
// The bundle uses the addon in node_modules/watchgpu if that is deployed with it, and otherwise nvidia-smi.
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

await build({
  absWorkingDir: fileURLToPath(new URL('.', import.meta.url)),
  entryPoints: ['app.mjs'],
  outfile: 'dist/app.mjs',
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
});
