// @ts-check
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';

/**
 * The folder and the name of the package that holds a file, or null for a file of ours.
 * @param {string} file
 * @returns {{ folder: string, name: string } | null}
 */
export function packageOf(file) {
  const [, folder, name] = /^\0?(.*node_modules\/((?:@[^/]+\/)?[^/]+))\//.exec(file.replaceAll('\\', '/')) ?? [];
  return folder && name ? { folder, name } : null;
}

/**
 * The licences of the packages from which these files come, as comments that bundlers keep.
 * @param {string[]} files
 * @returns {string}
 */
export function licenceNotices(files) {
  const packages = new Map(files.flatMap((file) => packageOf(file) ?? []).map(({ folder, name }) => [name, folder]));
  const notices = [...packages].map(([name, folder]) => {
    const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    if (!licence) throw new Error(`${name} is bundled, but has no licence file.`);
    return `/*! ${name}\n${readFileSync(path.join(folder, licence), 'utf8')}*/\n`;
  });
  return notices.join('');
}
