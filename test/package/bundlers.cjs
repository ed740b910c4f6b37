// Bundles ./app.mjs and ./app.cjs with nothing external, into ./dist/BUNDLER-SOURCE-FORMAT.
const { promisify } = require('node:util');
const { resolve } = require('node:path');

const extensions = { cjs: 'cjs', esm: 'mjs' };

async function withEsbuild(source, format) {
  const outfile = `dist/esbuild-${source}-${format}/app.${extensions[format]}`;
  await require('esbuild').build({ entryPoints: [`app.${source}`], outfile, format, bundle: true, platform: 'node' });
}

async function withWebpack(source, format) {
  const module = format === 'esm';
  const stats = await promisify(require('webpack'))({
    mode: 'production',
    target: 'node20',
    entry: `./app.${source}`,
    output: { path: resolve(`dist/webpack-${source}-${format}`), filename: `app.${extensions[format]}`, module },
    experiments: { outputModule: module },
    optimization: { minimize: false },
  });
  if (stats.hasErrors() || stats.hasWarnings()) console.error(stats.toString('errors-warnings'));
}

for (const format of Object.keys(extensions)) {
  withEsbuild('mjs', format);
  withEsbuild('cjs', format);
  withWebpack('mjs', format);
}
