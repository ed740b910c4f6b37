// @ts-check
// Packs what is built into one tarball, in the project's root or in the folder given.
// `npm pack` would leave `prepare` in, which a git install needs, but which npm counts as an install script.
const { execFileSync } = require('node:child_process');
const { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const path = require('node:path');
const manifest = require('../package.json');

const PLATFORMS = ['linux-x64', 'linux-arm64', 'win32-x64'];
const BUILT = ['dist/index.d.ts', ...PLATFORMS.map((platform) => `prebuilds/${platform}/watchgpu.node`)];

const root = path.join(__dirname, '..');
const destination = path.resolve(process.argv[2] ?? root);

const missing = BUILT.filter((file) => !existsSync(path.join(root, file)));
if (missing.length > 0) {
  console.error(`Not built: ${missing.join(', ')}. \`npm run pack:all\` builds everything.`);
  process.exit(1);
}

const stage = mkdtempSync(path.join(tmpdir(), 'watchgpu-pack-'));
try {
  // npm picks from these by `files`.
  const tops = new Set(['README.md', 'LICENSE', ...manifest.files.map((pattern) => pattern.replace(/\/.*/, ''))]);
  for (const top of tops) cpSync(path.join(root, top), path.join(stage, top), { recursive: true });
  const shipped = { ...manifest, scripts: { compile: manifest.scripts.compile }, devDependencies: undefined };
  writeFileSync(path.join(stage, 'package.json'), `${JSON.stringify(shipped, null, 2)}\n`);
  execFileSync('npm', ['pack', '--loglevel', 'warn', '--pack-destination', destination], {
    cwd: stage,
    stdio: 'inherit',
  });
} finally {
  rmSync(stage, { recursive: true, force: true });
}
