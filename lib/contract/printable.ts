/** Names and log text must not be able to drive the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{C}/gu, ' ');
}

/** One word for a POSIX shell, quoted if it has to be. */
export function forShell(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
