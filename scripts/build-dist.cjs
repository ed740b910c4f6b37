// @ts-check
// Builds dist/ when its sources have changed. --no-types leaves the declarations as they are.
const { execFile } = require('node:child_process');
const { chmodSync, cpSync, rmSync, writeFileSync } = require('node:fs');
const path = require('node:path');
const { promisify } = require('node:util');
const { filesIn, whenStale } = require('./when-stale.cjs');

process.chdir(path.join(__dirname, '..'));

const ENTRIES = ['index', 'core', 'testing', 'metrics'];
const SOURCES = ['lib', 'types', 'scripts', 'package.json', 'package-lock.json', 'tsconfig.json'];
const ADDON_HEADERS = ['napi.h', 'napi-inl.h', 'napi-inl.deprecated.h', 'LICENSE.md'];
const DECLARATIONS = '.build/declarations';

/** @type {(file: string) => boolean} */
const isDeclaration = (file) => /\.d\.m?ts$/.test(file);

/** @type {(name: string, command: string, args: string[]) => Promise<void>} */
async function runTool(name, command, args) {
  const manifest = require.resolve(`${name}/package.json`);
  const script = path.join(manifest, '..', require(manifest).bin[command]);
  await promisify(execFile)(process.execPath, [script, ...args]);
}

/** @type {() => Promise<void>} */
async function buildCode() {
  await Promise.all([runTool('rollup', 'rollup', ['--config']), runTool('tsup', 'tsup', [])]);
  chmodSync('dist/cli.js', 0o755);
  // For `npm run compile`. As a dependency, node-addon-api would make Yarn install node-gyp too.
  for (const name of ADDON_HEADERS) cpSync(require.resolve(`node-addon-api/${name}`), `dist/include/${name}`);
}

/**
 * From the sources, tsup would check the whole program again for each file. It is quick at joining what tsc has written.
 * @type {() => Promise<void>}
 */
async function buildDeclarations() {
  rmSync(DECLARATIONS, { recursive: true, force: true });
  await runTool('typescript', 'tsc', ['--project', 'tsconfig.declarations.json', '--outDir', DECLARATIONS]);
  const entries = ENTRIES.map((name) => `--entry.${name}=${DECLARATIONS}/lib/${name}.d.ts`);
  await runTool('tsup', 'tsup', [...entries, '--no-config', '--dts-only', '--format', 'cjs']);
  for (const name of ENTRIES) writeFileSync(`dist/${name}.d.mts`, `export * from './${name}.js';\n`);
}

const code = {
  name: 'code',
  inputs: [...SOURCES, 'rollup.config.mjs', 'tsup.config.ts'],
  outputs: () => filesIn('dist').filter((file) => !isDeclaration(file)),
  build: buildCode,
};
const declarations = {
  name: 'declarations',
  inputs: [...SOURCES, 'tsconfig.declarations.json'],
  outputs: () => filesIn('dist').filter(isDeclaration),
  build: buildDeclarations,
};

for (const target of process.argv.includes('--no-types') ? [code] : [code, declarations]) {
  whenStale(target).catch((/** @type {Error & { stdout?: string }} */ error) => {
    console.error(error.message, error.stdout ?? '');
    process.exitCode = 1;
  });
}
