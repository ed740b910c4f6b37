// Reduces a log of any size to the few thousand lines that can matter. It only searches for words; parsing comes later.
import { ofEveryTrainer } from '../../trainers';
import { KILLED } from './host-formats';
import { PROGRAMS } from './programs';

/** A line, one drawing of a progress bar, or a part of an overlong line. */
export interface Piece {
  /** Counts the pieces that are not empty, so a jump means that some were dropped. */
  ordinal: number;
  line: number;
  text: string;
  /** The next piece is the rest of this one. */
  isCut: boolean;
}

interface Topic {
  /** A flat list of alternatives, with no `|` inside a group. */
  words: RegExp;
  /** How many pieces around a hit are kept with it. */
  before: number;
  after: number;
}

const LONGEST_PIECE = 4096;
/** The start and the end are kept whole, so there even a word that a wrap or a colour splits is found. */
const HEAD_ROOM = 1000;
const TAIL_PIECES = 512;
/** Between them, this many evenly spread pieces for each e-fold of the length show how the run went. */
const SAMPLE_DENSITY = 400;
const LONGEST_SAMPLE = 400;
/** What a topic keeps of its first and its latest passages, in pieces of ordinary length. */
const FIRST_ROOM = 1000;
const LATEST_ROOM = 2000;
const ORDINARY_LENGTH = 512;

const PROGRAM_WORDS = PROGRAMS.flatMap(({ words }) => words?.source.split('|') ?? []);
/** Each has its own room, so that a flood of other errors cannot push the memory failure out. */
const TOPICS: readonly Topic[] = [
  {
    words: new RegExp(
      String.raw`${KILLED}|of [mM]emory|OF_MEM|OfMem|OOM|oom[-_]kill|allocate |[_ c]alloc\b|_ALLOC|_BUFFER_SIZE|killed|SIGKILL|SIGBUS|InUse:|[bB]us error|MemoryErr|buffer size|torch_\d|shared mem|GPU memory,|requested bytes|available RAM|available failed|Dst tensor|K8s pod|_STATUS_|${PROGRAM_WORDS.join('|')}`,
    ),
    before: 300,
    after: 40,
  },
  {
    words: /Error|ERROR|Exception|Traceback|core dumped|Check failed|CANCELLED|Watchdog|xit ?code/,
    before: 20,
    after: 20,
  },
  { words: new RegExp(ofEveryTrainer(({ banner }) => banner?.words.source).join('|')), before: 5, after: 200 },
];
const WORDS = [...new Set(TOPICS.flatMap(({ words }) => words.source.split('|')))];
/** V8 searches for words that start alike several times faster than for all of them at once. */
const WORD_FAMILIES = [
  ...[/^[A-Z_]/, /^[a-z[]/, /^[^A-Z_a-z[]/].map((start) =>
    WORDS.filter((word) => start.test(word) && !PROGRAM_WORDS.includes(word)),
  ),
  // These are long, and V8 skips through a text by the length of the shortest.
  PROGRAM_WORDS,
].map((words) => new RegExp(words.join('|'), 'g'));

export class LogSieve {
  readonly #shelves = TOPICS.map((topic) => new Shelf(topic));
  readonly #samples: Piece[] = [];
  readonly #tail: Piece[] = [];
  #unread = '';
  #line = 1;
  #count = 0;
  #headRoom = HEAD_ROOM;
  #nextSample = 0;
  #keepsUntil = -1;

  push(text: string): void {
    // Joining copies, so of a long text only enough is joined to finish the piece that is waiting.
    const head = text.slice(0, LONGEST_PIECE + 1);
    this.#unread += head;
    if (this.#unread.length <= LONGEST_PIECE) return;
    this.#read(this.#unread, 0);
    if (text.length > head.length) this.#read(text, head.length - this.#unread.length);
  }

  /** In the order of the log. */
  end(): Piece[] {
    this.#read(`${this.#unread}\n`, 0);
    const kept = [...this.#samples, ...this.#tail, ...this.#shelves.flatMap((shelf) => shelf.pieces())];
    return [...new Map(kept.map((piece) => [piece.ordinal, piece])).values()].sort((a, b) => a.ordinal - b.ordinal);
  }

  /** It leaves at most one piece's length unread. */
  #read(text: string, start: number): void {
    const orEnd = (index: number): number => (index < 0 ? text.length : index);
    const nextWord = wordFinder(text);
    let [feed, carriage, word] = [-1, -1, -1];
    for (;;) {
      if (feed < start) feed = orEnd(text.indexOf('\n', start));
      if (carriage < start) carriage = orEnd(text.indexOf('\r', start));
      const lineEnd = Math.min(feed, carriage);
      const isCut = lineEnd - start > LONGEST_PIECE;
      if (!isCut && lineEnd === text.length) break;
      const end = isCut ? start + LONGEST_PIECE : lineEnd;
      if (end > start) {
        if (word < start) word = nextWord(start);
        this.#take({ ordinal: this.#count++, line: this.#line, text: text.slice(start, end), isCut }, word < end);
      }
      if (end === feed) this.#line++;
      start = isCut ? end : end + 1;
    }
    this.#unread = text.slice(start);
  }

  #take(piece: Piece, hasWord: boolean): void {
    const { ordinal, text } = piece;
    this.#tail[ordinal % TAIL_PIECES] = piece;
    if (ordinal === this.#nextSample) {
      const isHead = (this.#headRoom -= roomFor(piece)) >= 0;
      this.#samples.push(detach(isHead ? piece : { ...piece, text: text.slice(0, LONGEST_SAMPLE), isCut: false }));
      this.#nextSample += isHead ? 1 : Math.ceil(ordinal / SAMPLE_DENSITY);
    }
    if (!hasWord && ordinal > this.#keepsUntil) return;
    for (const shelf of this.#shelves) {
      const { words, before, after } = shelf.topic;
      if (hasWord && words.test(text)) {
        for (let earlier = Math.max(shelf.latest + 1, ordinal - before); earlier < ordinal; earlier++) {
          shelf.add(this.#tail[earlier % TAIL_PIECES]!);
        }
        shelf.keepsUntil = ordinal + after;
        this.#keepsUntil = Math.max(this.#keepsUntil, shelf.keepsUntil);
      }
      if (ordinal <= shelf.keepsUntil) shelf.add(piece);
    }
  }
}

/** Returns what gives the place of the first word from `start` on, or the text's length. `start` must not fall. */
function wordFinder(text: string): (start: number) => number {
  const places = WORD_FAMILIES.map(() => -1);
  return (start) => {
    WORD_FAMILIES.forEach((family, i) => {
      if (places[i]! >= start) return;
      family.lastIndex = start;
      places[i] = family.exec(text)?.index ?? text.length;
    });
    return Math.min(...places);
  };
}

/** The first and the latest pieces of one topic. */
class Shelf {
  readonly topic: Topic;
  latest = -1;
  keepsUntil = -1;
  /** The first, the one before the latest, and the latest. */
  readonly #batches: Piece[][] = [[]];
  #room = FIRST_ROOM;

  constructor(topic: Topic) {
    this.topic = topic;
  }

  add(piece: Piece): void {
    if (this.#room <= 0) {
      if (this.#batches.push([]) > 3) this.#batches.splice(1, 1);
      this.#room = LATEST_ROOM / 2;
    }
    this.#batches.at(-1)!.push(detach(piece));
    this.#room -= roomFor(piece);
    this.latest = piece.ordinal;
  }

  pieces(): Piece[] {
    return this.#batches.flat();
  }
}

function roomFor({ text }: Piece): number {
  return Math.ceil(text.length / ORDINARY_LENGTH);
}

/** A slice keeps the whole block that it was cut from alive; slicing a concatenation makes a copy. */
function detach(piece: Piece): Piece {
  piece.text = ` ${piece.text}`.slice(1);
  return piece;
}
