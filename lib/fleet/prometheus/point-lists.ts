// A fleet's history is millions of `[time,"value"]` pairs, of each of which JSON.parse would make an array and a string.
// Reading the lists that hold only plain decimals here first saves an eighth of the CPU time of bench/fleet.cjs.

/** Seconds since the epoch and a value, by turns. */
export type PointList = readonly number[];

/** It cannot stand inside a JSON string, where its quotes would be escaped. */
const OPENING = '"values":[[';
const [QUOTE, COMMA, DOT, ZERO, NINE, OPEN, CLOSE] = [0x22, 0x2c, 0x2e, 0x30, 0x39, 0x5b, 0x5d] as const;

/** In `rest`, each list that was read has become `"listAt":` and its place in `lists`. */
export function extractPointLists(json: string): { rest: string; lists: PointList[] } {
  const lists: PointList[] = [];
  let [rest, copiedTo] = ['', 0];
  for (let start = json.indexOf(OPENING), end; start >= 0; start = json.indexOf(OPENING, end)) {
    end = json.indexOf(']]', start);
    if (end < 0) break;
    const list = readDecimals(json, start + OPENING.length, end);
    if (list === null) continue;
    rest += `${json.slice(copiedTo, start)}"listAt":${lists.push(list) - 1}`;
    copiedTo = end + 2;
  }
  return { rest: rest + json.slice(copiedTo), lists };
}

/** Null where there is anything else, such as `NaN`, an exponent, or more digits than a number holds exactly. */
function readDecimals(text: string, start: number, end: number): PointList | null {
  const numbers: number[] = [];
  let digits = -1;
  let divisor = 0;
  for (let i = start; i <= end; i++) {
    const code = i === end ? COMMA : text.charCodeAt(i);
    if (code >= ZERO && code <= NINE) {
      digits = (digits < 0 ? 0 : 10 * digits) + (code - ZERO);
      divisor *= 10;
    } else if (code === COMMA) {
      if (digits < 0 || digits > Number.MAX_SAFE_INTEGER || divisor > Number.MAX_SAFE_INTEGER) return null;
      numbers.push(digits / (divisor || 1));
      digits = -1;
      divisor = 0;
    } else if (code === DOT && divisor === 0) {
      divisor = 1;
    } else if (code !== QUOTE && code !== OPEN && code !== CLOSE) {
      return null;
    }
  }
  return numbers.length % 2 === 0 ? numbers : null;
}
