/** Names and log text must not be able to drive the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{C}/gu, ' ');
}
