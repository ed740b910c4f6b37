// Finds the JSON values in a file: one to a line, spread over lines, or in one list. A torn one spoils no other.

/** A header of ours holds the job, which may hold a model's trace. */
export const LONGEST_VALUE = 128 * 2 ** 20;
const OPENS = /^(?:\{|\[\s*(?:[{[]|$))/;
const GOES_ON_IN_LIST = /^[{[\],]/;

export class JsonValues {
  readonly #onValue: (text: string) => void;
  #held = '';
  #depth = 0;
  #isInList = false;

  /** `onValue` also gets what is torn, and so is no JSON. */
  constructor(onValue: (text: string) => void) {
    this.#onValue = onValue;
  }

  /** False if the line is outside any value. */
  read(line: string): boolean {
    // Inner values are indented, so this one begins anew.
    if (line.startsWith('{') || this.#held.length + line.length > LONGEST_VALUE) this.endValue();
    const text = line.trim();
    if (this.#depth === 0) {
      this.#isInList &&= GOES_ON_IN_LIST.test(text);
      if (!this.#isInList && !OPENS.test(text)) return false;
    }
    const isWholeLine = this.#depth === 0 && !this.#isInList && text.startsWith('{') && text.endsWith('}');
    if (isWholeLine) this.#onValue(text);
    else this.#scan(text);
    return true;
  }

  endValue(): void {
    const held = this.#held;
    [this.#held, this.#depth] = ['', 0];
    if (held !== '') this.#onValue(held);
  }

  #scan(text: string): void {
    let [start, isInString] = [0, false];
    for (let i = 0; i < text.length; i++) {
      const character = text[i];
      if (isInString) {
        if (character === '\\') i++;
        isInString = character !== '"';
      } else if (character === '"') {
        isInString = true;
      } else if (character === '[' && this.#depth === 0 && !this.#isInList) {
        this.#isInList = true;
      } else if (character === '{' || character === '[') {
        if (this.#depth++ === 0) start = i;
      } else if (character === '}' || character === ']') {
        if (this.#depth === 0) this.#isInList = false;
        else if (--this.#depth === 0) this.#finish(text.slice(start, i + 1));
      }
    }
    if (this.#depth > 0) this.#held += text.slice(start);
  }

  #finish(rest: string): void {
    this.#held += rest;
    this.endValue();
  }
}
