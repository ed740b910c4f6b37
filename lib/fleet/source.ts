import { checkOptionNames } from '../contract/misuse';
import { asSource, type Feed, type GpuSource } from '../contract/source';
import { Client } from './prometheus/client';
import { readRoster } from './prometheus/roster';
import { PROMETHEUS_OPTIONS, settingsOf, type PrometheusOptions } from './options';
import { FleetSubscription, partialError } from './subscription';

/** The GPUs that a Prometheus scrapes, as a source for `readGpus` and `watchGpu`. Making it sends no request. */
export function prometheusSource(options: PrometheusOptions): GpuSource {
  checkOptionNames('prometheusSource', options, PROMETHEUS_OPTIONS);
  const settings = settingsOf(options);
  const feed: Feed = {
    isFleet: true,
    platform: () => null,
    time: () => Date.now(),
    now: () => performance.now(),
    async read(signal) {
      const client = new Client(settings.endpoint, settings.timeoutMs, signal);
      const roster = await readRoster(client, settings);
      const partial = partialError(client);
      // A list of samples has no place for it, and a part of the fleet must not pass for the whole.
      if (partial) process.emitWarning(partial.message, 'WatchGpuWarning', partial.code);
      return roster.map((gpu) => gpu.sample);
    },
    subscribe: (subscriber) => new FleetSubscription(settings, subscriber),
    probeJob: () => () => null,
    probeHost: () => () => null,
  };
  return asSource({}, feed);
}
