// Windows starts a .cmd or .bat file only through cmd.exe, which would read the arguments as commands of its own.
import { stat } from 'node:fs/promises';
import { win32 } from 'node:path';
import { variableIn } from '../telemetry/environment';

interface Command {
  command: string;
  args: readonly string[];
  cwd: string | undefined;
  env: Readonly<NodeJS.ProcessEnv>;
}

interface Spawnable extends Pick<Command, 'command' | 'args'> {
  /** It is cmd.exe, and the arguments are quoted already. */
  isVerbatim?: boolean;
}

const BATCH_FILE = /\.(?:bat|cmd)$/i;
const STARTABLE = /\.(?:com|exe|bat|cmd)$/i;
const PLAIN_WORD = /^[\w.:\\/@+-]+$/;
/** cmd.exe expands % even inside quotes, and again at each CALL. A line break or Ctrl-Z ends its command. */
// eslint-disable-next-line no-control-regex
const UNQUOTABLE = /[%\r\n\x1a]/;
const LONGEST_LINE = 8000;
const ADVICE = 'Give the program that the batch file starts as the command';

/** By its full path, since Windows would look in the working folder first. */
export function systemProgram(name: string): string {
  return win32.join(process.env.SystemRoot ?? 'C:\\Windows', 'System32', `${name}.exe`);
}

/** What to spawn for a command. Throws where a batch file could not get its arguments as they are. */
export async function spawnable(given: Command): Promise<Spawnable> {
  if (process.platform !== 'win32') return given;
  const file = await findProgram(given);
  // Node would refuse the name without looking for the file.
  if (file === undefined && BATCH_FILE.test(given.command)) throw Object.assign(new Error(), { code: 'ENOENT' });
  if (file === undefined || !BATCH_FILE.test(file)) return given;
  const line = [`"${file}"`, ...given.args.map(quoted)].join(' ');
  if (UNQUOTABLE.test(line))
    throw new Error(`a batch file's command line cannot safely hold % or a line break. ${ADVICE}`);
  if (line.length > LONGEST_LINE)
    throw new Error(`a batch file's command line cannot be over ${LONGEST_LINE} characters. ${ADVICE}`);
  return { command: systemProgram('cmd'), args: ['/d', '/v:off', '/s', '/c', `"${line}"`], isVerbatim: true };
}

/** As a prompt finds it: folder by folder, and in each by the order of PATHEXT. */
async function findProgram({ command, cwd = '.', env }: Command): Promise<string | undefined> {
  const list = (name: string, otherwise: string): string[] =>
    (variableIn(env, name) ?? otherwise).replaceAll('"', '').split(';').filter(Boolean);
  const endings = STARTABLE.test(command) ? [''] : list('PATHEXT', '.COM;.EXE;.BAT;.CMD');
  const names = endings.map((ending) => command + ending).filter((name) => STARTABLE.test(name));
  const here = process.env.NoDefaultCurrentDirectoryInExePath === undefined ? ['.'] : [];
  const folders = /[\\/:]/.test(command) ? ['.'] : [...here, ...list('PATH', process.env.PATH ?? '')];
  for (const file of folders.flatMap((folder) => names.map((name) => win32.resolve(cwd, folder, name)))) {
    if ((await stat(file).catch(() => null))?.isFile()) return file;
  }
  return undefined;
}

/** A doubled quote keeps cmd.exe inside the quotes, also when the batch file hands `%*` on. A program reads it as one. */
function quoted(word: string): string {
  if (PLAIN_WORD.test(word)) return word;
  const escaped = word.replace(/(?<!\\)\\+(?="|$)/g, '$&$&');
  return `"${escaped.replaceAll('"', '""')}"`;
}
