import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { defineConfig, type Options } from 'tsup';

/** Loaded whole, each would cost every user start-up time and megabytes of memory. */
const BUNDLED = ['@exodus/bytes', 'js-yaml', 'signal-exit', 'simple-statistics', 'valibot'];
const notices = BUNDLED.map((name) => {
  const licence = readdirSync(`node_modules/${name}`).find((file) => file.startsWith('LICENSE'))!;
  return `/*! ${name}\n${readFileSync(`node_modules/${name}/${licence}`, 'utf8')}*/`;
});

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

const shared: Options = {
  target: 'node20',
  removeNodeProtocol: false,
  shims: true,
  splitting: false,
  noExternal: BUNDLED,
  esbuildPlugins: [statisticsByModule],
  footer: { js: notices.join('\n') },
  // Less text to parse saves the host process about 3 MB.
  minify: true,
  sourcemap: true,
  // Node prints the whole line on which an uncaught error was thrown.
  esbuildOptions: (options) => Object.assign(options, { lineLimit: 120, sourcesContent: false }),
};

export default defineConfig([
  {
    ...shared,
    entry: ['lib/index.ts', 'lib/core.ts', 'lib/testing.ts', 'lib/metrics.ts'],
    format: ['cjs', 'esm'],
    dts: true,
  },
  { ...shared, entry: { cli: 'lib/cli/main.ts' }, format: 'cjs' },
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
