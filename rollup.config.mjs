// @ts-check
// Builds `watchgpu` and the command. They share a file for each folder of lib/, which is loaded on first use.
import { readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import path from 'node:path';
import commonjs from '@rollup/plugin-commonjs';
import { nodeResolve } from '@rollup/plugin-node-resolve';
import { transform } from 'esbuild';
import { licenceNotices, packageOf } from './scripts/licence-notices.mjs';
import { loadOnUse } from './scripts/load-on-use.mjs';

/**
 * Parts of a folder that have a file of their own, since one call needs few of them, and loading holds the event loop.
 * @type {[name: string, files: RegExp][]}
 */
const PARTS_APART = [
  [
    'estimate-checks',
    /^estimate\/(job-check|usable|settings|names|gpus|gpu-names|target)\.|^estimate\/calibration\/(observations|correction)\./,
  ],
  ['estimate-graph', /^estimate\/(graph\/|models\/(model|image-layers)\.)/],
  ['estimate-text', /^estimate\/models\/transformers\/(of-size|library|text-model|language-head)\./],
  ['estimate-$1', /^estimate\/(?:models\/)?(convnets|transformers|trace|yolo|allocator|plan)\//],
  ['formats-$1', /^formats\/(failures|recordings)\/(?!transcript)/],
  ['watch-options', /^watch\/(options|device-selection|read-gpus|progress\/progress-input)\./],
  ['report-html', /^report\/html\//],
];

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

/** @type {(file: string) => string | undefined} */
function chunkOf(file) {
  const bundled = packageOf(file);
  if (bundled) return `vendor/${bundled.name}${file.endsWith('.json') ? '-tables' : ''}`;
  if (file.startsWith('\0')) return 'vendor/helpers';
  const [top, folder, ...rest] = path.relative('.', file).split(path.sep);
  if (top !== 'lib' || folder === 'cli' || rest.length === 0) return undefined;
  for (const [name, files] of PARTS_APART) {
    const match = files.exec([folder, ...rest].join('/'));
    if (match) return `lib/${name.replace('$1', String(match[1]))}`;
  }
  return `lib/${folder}`;
}

/** @type {import('rollup').Plugin} */
const typeScriptAndJson = {
  name: 'typescript-and-json',
  async transform(source, file) {
    if (file.endsWith('.ts')) return (await transform(source, { loader: 'ts', target: 'node20' })).code;
    if (!file.endsWith('.json')) return null;
    if (!packageOf(file)) return (await transform(source, { loader: 'json', format: 'esm' })).code;
    // As CommonJS, a package's table is read only when the package asks for it.
    return `module.exports = JSON.parse(${JSON.stringify(JSON.stringify(JSON.parse(source)))});`;
  },
};

/** @type {import('rollup').RollupOptions} */
export default {
  input: { index: 'lib/index.ts', cli: 'lib/cli/main.ts', thread: 'lib/thread.ts' },
  external: (name) => isBuiltin(name) || name in dependencies,
  treeshake: { moduleSideEffects: false },
  // A name that is missing, or chunks that import each other, would otherwise fail only when they are first used.
  onwarn(warning) {
    if (warning.code !== 'CIRCULAR_DEPENDENCY') throw new Error(warning.message);
  },
  plugins: [
    typeScriptAndJson,
    nodeResolve({ extensions: ['.ts', '.js'], exportConditions: ['node'] }),
    commonjs({ extensions: ['.js', '.json', '.ts'], transformMixedEsModules: true, ignoreTryCatch: false }),
    loadOnUse(),
  ],
  output: {
    dir: 'dist',
    format: 'cjs',
    esModule: true,
    generatedCode: { preset: 'es2015', symbols: false },
    manualChunks: chunkOf,
    chunkFileNames: '[name].js',
    hoistTransitiveImports: false,
    dynamicImportInCjs: false,
    footer: ({ moduleIds }) => licenceNotices(moduleIds),
  },
};
