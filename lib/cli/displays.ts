// The three ways to show a watcher: redrawn on a terminal, as plain lines, and as JSON Lines.
import type { RunReport, WatchEvent } from '../contract/events';
import type { Notifier } from '../notify/notifier';
import { statusView, type ViewLine } from '../report/device-view';
import { eventLines, reportLines } from '../report/event-lines';
import type { Watcher } from '../watch/watcher';
import { EXIT_BAD_INPUT, isTerminal, paint, print, printJson } from './output';

export interface Display {
  show(event: WatchEvent): void;
  finish(report: RunReport): void;
}

interface DisplayOptions {
  json?: boolean;
  /** Whether plain lines include samples. */
  samples: boolean;
  /** Whether JSON Lines do. Default: true. */
  jsonSamples?: boolean;
  /** In place of the live view and of plain lines. */
  screen?: Display;
  notifier?: Notifier;
}

const SPARKLINE_WIDTH = 60;
const REDRAW_MS = 30;

/** Shows events until the watcher stops. */
export async function display(watcher: Watcher, options: DisplayOptions): Promise<void> {
  options.notifier?.follow(watcher);
  const screen = options.json
    ? jsonDisplay(options.jsonSamples ?? true)
    : (options.screen ?? (isTerminal ? liveDisplay(watcher) : plainDisplay(options.samples)));
  for await (const event of watcher) {
    screen.show(event);
    if (event.type === 'source-error' && event.code === 'record-failed') process.exitCode = EXIT_BAD_INPUT;
    // Behind a slow reader it is then the watcher's bounded queue that fills, not our memory.
    if (process.stdout.writableNeedDrain) await new Promise((resolve) => process.stdout.once('drain', resolve));
  }
  screen.finish(await watcher.stop());
}

function jsonDisplay(showsSamples: boolean): Display {
  return {
    show(event) {
      if (event.type !== 'sample' || showsSamples) printJson(event);
    },
    finish: (report) => printJson({ type: 'report', ...report }),
  };
}

export function plainDisplay(showsSamples: boolean): Display {
  return {
    show(event) {
      if (event.type === 'source-error') process.stderr.write(paint(eventLines(event)));
      else if (event.type !== 'sample' || showsSamples) print(eventLines(event));
    },
    finish: (report) => print(reportLines(report)),
  };
}

/** Warnings scroll up and stay; the devices are redrawn below them. */
function liveDisplay(watcher: Watcher): Display {
  const peaks = new Map<string, (number | null)[]>();
  let drawnLines = 0;
  let redraw: NodeJS.Timeout | undefined;

  const draw = (notices: ViewLine[]): void => {
    clearTimeout(redraw);
    redraw = undefined;
    const [columns, rows] = [process.stdout.columns || 80, process.stdout.rows || 24];
    const devices = watcher.status();
    const mostProcesses = Math.max(0, Math.floor(rows / devices.length) - 8);
    const view = devices.flatMap((device) => statusView(device, peaks.get(device.id) ?? [], mostProcesses));
    // A line that wrapped or scrolled away could not be erased.
    const shown =
      view.length < rows ? view : [...view.slice(0, rows - 2), { text: 'More does not fit: use --device.' }];
    const erase = drawnLines > 0 ? `\x1b[${drawnLines}F\x1b[J` : '';
    process.stdout.write(
      erase + paint(notices) + paint(shown.map((line) => ({ ...line, text: line.text.slice(0, columns - 1) }))),
    );
    drawnLines = shown.length;
  };

  return {
    show(event) {
      if (event.type === 'sample') {
        peaks.set(event.id, [...(peaks.get(event.id) ?? []), event.peakUsedBytes].slice(-SPARKLINE_WIDTH));
      } else if (event.type !== 'epoch') {
        draw(eventLines(event));
      }
      redraw ??= setTimeout(() => draw([]), REDRAW_MS);
    },
    finish(report) {
      draw([]);
      print(reportLines(report));
    },
  };
}
