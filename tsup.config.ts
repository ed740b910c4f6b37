// Builds the entries that stand alone, and the script of the HTML page. rollup.config.mjs builds the rest.
import { join, resolve } from 'node:path';
import { defineConfig, type Options } from 'tsup';
import { licenceNotices } from './scripts/licence-notices.mjs';

/** Its own bundle computes tables as it loads. From its modules, only the functions that are called come along. */
const statisticsByModule: NonNullable<Options['esbuildPlugins']>[number] = {
  name: 'statistics-by-module',
  setup(build) {
    const folder = resolve('node_modules/simple-statistics');
    build.onResolve({ filter: /^simple-statistics$/ }, () => ({ path: join(folder, 'index.js'), sideEffects: false }));
    build.onResolve({ filter: /^\.\/.*\.js$/ }, ({ path, resolveDir }) =>
      resolveDir.startsWith(folder) ? { path: join(resolveDir, path), sideEffects: false } : null,
    );
  },
};

const withLicences: NonNullable<Options['plugins']>[number] = {
  name: 'with-licences',
  // esbuild heads each module's code with its path.
  renderChunk: (code) => ({ code: code + licenceNotices(code.match(/(?<=^\/\/ )node_modules\/.*/gm) ?? []) }),
};

export default defineConfig([
  {
    entry: ['lib/core.ts', 'lib/testing.ts', 'lib/metrics.ts'],
    format: ['cjs', 'esm'],
    target: 'node20',
    removeNodeProtocol: false,
    splitting: false,
    esbuildPlugins: [statisticsByModule],
    plugins: [withLicences],
  },
  {
    entry: { 'report-page': 'lib/report/html/browser/main.ts' },
    format: 'iife',
    platform: 'browser',
    target: 'es2020',
    minify: true,
    outExtension: () => ({ js: '.js' }),
    // The notices of Chart.js and its plug-in go with them into every report.
    esbuildOptions: (options) => void (options.legalComments = 'eof'),
  },
]);
