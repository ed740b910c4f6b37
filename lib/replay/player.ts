// Text in, a recording out. Files mix formats, as a job's output with one nvidia-smi table above it does, so each
// reader sees the lines that the ones before it leave, and the one that finds most readings wins.
import type { Recording } from '../contract/recording';
import { LineSplitter } from '../formats/lines';
import { ColumnReader } from '../formats/recordings/column-reader';
import { versionOf } from '../formats/recordings/own-lines';
import { OwnReader } from '../formats/recordings/own-reader';
import { count, type Given } from '../formats/recordings/reader';
import { TableReader } from '../formats/recordings/table-reader';
import { TrainerReader } from '../formats/recordings/trainer-reader';
import { Replay, type Overrides } from './replay';

export interface Player {
  push(text: string): void;
  /** A string says why there is no recording: the rest of "The file ...". */
  end(): Recording | string;
}

export type PlayOptions = Given & Overrides & { run?: number | undefined };

const UNKNOWN =
  'has no readings in a known format. Replay reads nvidia-smi as CSV, tables or dmon, the logs of trainers, and what --record writes.';

/** `opening` is the start of the text, which is yet to be pushed. */
export function playerFor(opening: string, options: PlayOptions): Player {
  return versionOf(opening.trimStart()) === null ? foreignPlayer(opening, options) : ownPlayer(options);
}

function ownPlayer(options: PlayOptions): Player {
  const replay = new Replay(options);
  const reader = new OwnReader(replay, options.run);
  return { push: (text) => reader.push(text), end: () => reader.end() ?? replay.result()! };
}

function foreignPlayer(opening: string, options: PlayOptions): Player {
  const entries = [TableReader, ColumnReader, TrainerReader].map((Reader) => {
    const replay = new Replay(options);
    return { replay, reader: new Reader(replay, options) };
  });
  const lines = new LineSplitter((line) => entries.some(({ reader }) => reader.read(line)));
  return {
    push: (text) => lines.push(text),
    end() {
      lines.endLine();
      const ended = entries.map(({ replay, reader }) => ({ replay, problem: reader.end(), ...replay.readings }));
      const [best, ...others] = ended.toSorted((a, b) => b.ofMemory - a.ofMemory || b.all - a.all);
      if (best!.all === 0) return whyNot(opening) ?? ended.find(({ problem }) => problem)?.problem ?? UNKNOWN;
      for (const { replay, all } of others.filter((other) => other.all > 0)) {
        best!.replay.note(`Left out ${count(all, 'reading')} in another format, ${replay.result()!.format}.`);
      }
      return best!.problem ?? best!.replay.result()!;
    },
  };
}

function whyNot(opening: string): string | null {
  if (/"run": ?"\w+", ?"seconds":/.test(opening)) return 'is a part of a watchgpu recording, without its first line.';
  if (/^\{"type":"sample"/.test(opening)) return 'holds what --json prints. To replay a run, save it with --record.';
  return null;
}
