// `watchgpu --prometheus`: the live view, or one pass, over a whole fleet.
import { InvalidArgumentError, Option, type Command } from 'commander';
import type { WatchGpuError } from '../contract/error';
import { EXPORTERS, type ExporterName } from '../fleet/prometheus/exporters';
import type { Notifier } from '../notify/notifier';
import { eventLines } from '../report/event-lines';
import { fleetSummary, fleetView } from '../report/fleet-view';
import { forecastFleet, prometheusSource, type PrometheusOptions } from '../fleet';
import { LONGEST_HISTORY_SECONDS, LONGEST_STEP_SECONDS, LONGEST_TIMEOUT_MS } from '../fleet/options';
import { watchGpu, type Watcher } from '../watch/watcher';
import { display, plainDisplay, type Display } from './displays';
import { wholeNumber } from './flags';
import { EXIT_BAD_NEWS, exitCodeFor, print, printJson, tell } from './output';
import { stopOnSignals } from './stopper';

export interface FleetFlags {
  prometheus?: string;
  once?: boolean;
  label?: [name: string, value: string][];
  header?: string[];
  exporter?: ExporterName;
  history?: number;
  step?: number;
  timeout?: number;
  device?: string[];
  interval?: number;
  duration?: number;
  json?: boolean;
}

const TOKEN_VARIABLE = 'WATCHGPU_PROMETHEUS_TOKEN';
const LOCAL_FLAGS = ['pid', 'progress', 'probeFile', 'epochs', 'record', 'demo', 'demoWithoutGpu'];

export function defineFleetFlags(program: Command): void {
  const flags = [
    new Option('--prometheus <url>', 'watch the fleet that this Prometheus scrapes').conflicts(LOCAL_FLAGS),
    new Option('--once', 'forecast once; exit 1 if a GPU is at risk').conflicts(['interval', 'duration']),
    new Option('--label <name=value>', 'only series with this label; repeat it').argParser(addLabel),
    new Option('--header <name:value>', `send this header; repeat it. A token can go in ${TOKEN_VARIABLE}`).argParser(
      (value, earlier: string[] = []) => [...earlier, value],
    ),
    new Option('--exporter <name>', 'read only this exporter').choices(EXPORTERS.map(({ name }) => name)),
    secondsFlag('history', 'how far back to look (default: 86400)', LONGEST_HISTORY_SECONDS),
    secondsFlag('step', 'time between points (default: 300)', LONGEST_STEP_SECONDS),
    secondsFlag('timeout', 'for each request (default: 30)', LONGEST_TIMEOUT_MS / 1000),
  ];
  for (const flag of flags) program.addOption(flag.helpGroup('A fleet:'));

  // Otherwise this machine's GPUs would pass for the fleet's.
  program.hook('preAction', (_program, command) => {
    const stray = flags.find((flag) => program.getOptionValue(flag.attributeName()) !== undefined);
    if (stray === undefined) return;
    if (command !== program) program.error(`error: ${stray.long} cannot be used with "${command.name()}"`);
    if (stray !== flags[0]) program.error(`error: ${stray.long} needs --prometheus`);
  });
}

export async function runFleet(url: string, flags: FleetFlags, notifier?: Notifier): Promise<void> {
  const { device: devices, json } = flags;
  const options = optionsOf(url, flags);
  if (flags.once) {
    const fleet = await forecastFleet({ ...options, devices });
    for (const warning of fleet.warnings) tell(`GPUs or history may be missing. Prometheus warned: ${warning}`);
    if (json) printJson(fleet);
    else print(fleetView(fleet));
    if (fleet.devices.some((device) => device.level !== 'ok')) process.exitCode = EXIT_BAD_NEWS;
    return;
  }

  const source = prometheusSource(options);
  const watcher = watchGpu({
    source,
    devices,
    intervalMs: flags.interval,
    signal: stopOnSignals(flags.duration).signal,
  });
  // A fault that is there from the start is a wrong address or password. A later one may pass.
  const giveUp = ({ code }: WatchGpuError): void => {
    if (code === 'prometheus-partial' || code === 'stale-reading') return;
    process.exitCode = exitCodeFor(code);
    void watcher.stop();
  };
  watcher.on('source-error', giveUp).once('sample', () => watcher.off('source-error', giveUp));
  await display(watcher, { json, samples: false, screen: fleetDisplay(watcher), notifier });
  if (watcher.status().length === 0 && !process.exitCode) tell('Stopped before the first forecast was complete.');
}

/** Events as they come, and the fleet's counts whenever they change. */
function fleetDisplay(watcher: Watcher): Display {
  const plain = plainDisplay(false);
  let [pollTime, counts, hasAdvised] = [NaN, '', false];
  let pending: NodeJS.Immediate | undefined;
  const summarise = (): void => {
    const devices = watcher.status();
    const summary = fleetSummary(devices);
    if (devices.length > 0 && summary.text !== counts) print([summary]);
    counts = summary.text;
  };
  return {
    show(event) {
      if (event.type === 'sample') {
        if (event.time !== pollTime) pending = setImmediate(summarise);
        pollTime = event.time;
      } else if (event.type === 'oom-risk' && hasAdvised) {
        // The remedies are much the same for every GPU.
        print(eventLines({ ...event, remedies: [] }));
      } else {
        hasAdvised ||= event.type === 'oom-risk';
        plain.show(event);
      }
    },
    finish() {
      clearImmediate(pending);
      summarise();
    },
  };
}

function optionsOf(
  url: string,
  { label = [], header = [], exporter, history, step, timeout }: FleetFlags,
): PrometheusOptions {
  const token = process.env[TOKEN_VARIABLE]?.trim();
  const valuesOf = (wanted: string): string[] => label.filter(([name]) => name === wanted).map(([, value]) => value);
  return {
    url,
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...Object.fromEntries(header.map(splitHeader)) },
    labels: Object.fromEntries(label.map(([name]) => [name, valuesOf(name)])),
    exporter,
    historySeconds: history,
    stepSeconds: step,
    timeoutMs: timeout && timeout * 1000,
  };
}

function secondsFlag(name: string, description: string, most: number): Option {
  return new Option(`--${name} <seconds>`, description).argParser(wholeNumber(most));
}

function addLabel(text: string, earlier: FleetFlags['label'] = []): FleetFlags['label'] {
  // Quotes are taken off, because people copy a label from a query.
  const [, name, , value] = /^\s*(\w+)\s*=(?!~)("?)(.*)\2$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('It must be name=value. A value is text, not a pattern.');
  return [...earlier, [name, value!]];
}

// Not an argument parser, whose complaint would quote the secret.
function splitHeader(text: string): [name: string, value: string] {
  const colon = text.indexOf(':');
  if (colon < 1) throw new TypeError('--header must be "name: value"');
  return [text.slice(0, colon).trim().toLowerCase(), text.slice(colon + 1).trim()];
}
