import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { runConfined, type ConfinedOptions } from '../../../lib/dry-run/confined';
import { ROOT } from '../../support/fake';
import { scratchFolder } from '../../support/scratch';

export const PYTHONPATH = `${__dirname}:${join(ROOT, 'python')}`;

export function folderOf(files: Record<string, string>) {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    if (text.startsWith('-> ')) symlinkSync(text.slice(3), join(folder, name));
    else writeFileSync(join(folder, name), text);
  }
  return folder;
}

export const project = () =>
  folderOf({
    'out/log.txt': 'epoch 1\n',
    'out/best.pt': 'weights',
    'out/deep/er/notes': 'notes',
    'data/a': 'aaaa',
    'data/b': 'bbbb',
    'config.json': '{}',
    latest: '-> out',
    'data/best': '-> ../out/best.pt',
  });

/** Bytes, modes and times of all that is in it. */
export function snapshot(path: string): unknown {
  const status = lstatSync(path);
  const content = status.isDirectory()
    ? readdirSync(path).map((name) => [name, snapshot(join(path, name))])
    : (status.isSymbolicLink() ? readlinkSync : readFileSync)(path, 'latin1');
  return [status.mode, status.mtimeMs, status.ctimeMs, content];
}

/** Fails if the working folder has changed. */
export async function confined([command, ...args]: string[], options: Partial<ConfinedOptions> = {}) {
  const { cwd = project() } = options;
  const before = snapshot(cwd);
  const warnings: string[] = [];
  const all = { command, args, cwd, env: () => ({ PYTHONPATH }), onWarning: (text: string) => warnings.push(text) };
  const end = await runConfined({ ...all, ...options }, (end) => end);
  expect(snapshot(cwd)).toEqual(before);
  return { ...end, warnings };
}
