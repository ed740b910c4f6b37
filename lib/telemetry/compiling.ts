import { existsSync, readFileSync, renameSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { forShell } from '../contract/printable';

/** NVIDIA's driver exists for no other system. */
const CAN_COMPILE = process.platform === 'linux' || process.platform === 'win32';

/** It goes through npm, which comes with Node and brings node-gyp, whichever manager made the install. */
export function compileCommand(folder: string): string | null {
  if (!CAN_COMPILE) return null;
  const word = process.platform === 'win32' ? `"${folder}"` : forShell(folder);
  return `npm run compile --prefix ${word}`;
}

/**
 * `npm rebuild watchgpu` runs only an install script, and pnpm refuses a package that comes with one.
 * So a copy that npm installed gets the script once it has turned out to need it.
 */
export function enableNpmRebuild(folder: string): void {
  if (!CAN_COMPILE || !existsSync(join(folder, '..', '.package-lock.json'))) return;
  const file = join(folder, 'package.json');
  const draft = `${file}.${crypto.randomUUID()}`;
  try {
    const manifest = JSON.parse(readFileSync(file, 'utf8')) as { scripts: Record<string, string> };
    // npm reads the manifest again only if the folder is newer than its own list.
    if (manifest.scripts.install) return utimesSync(folder, new Date(), new Date());
    manifest.scripts.install = `${manifest.scripts.compile} --optional`;
    try {
      writeFileSync(draft, `${JSON.stringify(manifest, null, 2)}\n`);
      renameSync(draft, file);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch {
    // An install that cannot be written to cannot be rebuilt either.
  }
}
