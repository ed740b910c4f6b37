// `--notify`, whose value is a secret.
import { Option, type Command } from 'commander';
import { Notifier } from '../notify/notifier';
import type { Subject } from '../notify/subject';
import { tell } from './output';

const FLAG = '--notify';
const VARIABLE = 'WATCHGPU_NOTIFY';
const ANY_URL = /https?:\/\/\S*[^\s'.]/gi;
const CUTTING_SHORT = ['SIGINT', 'SIGTERM'] as const;

let fromEnvironment: string | undefined;

/** It has no parser and no default, since commander would quote the value. */
export function notifyFlag(): Option {
  return new Option(`${FLAG} <url>`, `post risks, leaks and endings to this webhook; ${VARIABLE} keeps it out of ps`);
}

/** For every command: no job, dry run or tracer inherits the variable, since a tracker may upload its environment. */
export function guardNotifyUrl(program: Command): void {
  fromEnvironment = process.env[VARIABLE]?.trim() || undefined;
  delete process.env[VARIABLE];
  // Commander quotes a word that it cannot place, such as --notfy=URL.
  program.configureOutput({ outputError: (text, write) => write(withoutNotifyUrl(text).replace(ANY_URL, '***')) });
  program.hook('preAction', (_program, command) => {
    const isTaken = command.options.some(({ long }) => long === FLAG);
    if (!isTaken && program.getOptionValue('notify') !== undefined)
      program.error(`error: ${FLAG} cannot be used with "${command.name()}"`);
  });
}

/** For errors. After a flag that lacks its value, the URL is taken for something else, such as the command. */
export function withoutNotifyUrl(message: string): string {
  return process.argv
    .flatMap((word, i, words) => (words[i - 1] === FLAG ? word : (word.split(`${FLAG}=`)[1] ?? [])))
    .filter((value) => value.includes('/'))
    .reduce((rest, url) => rest.replaceAll(url, '***'), message);
}

/** Runs `work`, and then waits a little for the last message. Without a URL, `work` gets no notifier and none is loaded. */
export async function withNotifier(
  flag: string | undefined,
  subject: () => Subject,
  work: (notifier?: Notifier) => Promise<void>,
): Promise<void> {
  const url = flag ?? fromEnvironment;
  if (url === undefined) return work();
  const notifier = new Notifier({ url, setting: flag === undefined ? VARIABLE : FLAG }, subject(), tell);
  try {
    await work(notifier);
  } finally {
    const impatience = new AbortController();
    const cutShort = (): void => impatience.abort();
    for (const name of CUTTING_SHORT) process.on(name, cutShort);
    await notifier.close(impatience.signal);
    for (const name of CUTTING_SHORT) process.off(name, cutShort);
  }
}
