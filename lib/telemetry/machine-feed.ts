import type { Feed } from '../contract/source';
import { readThroughAddon, subscribeThroughAddon } from './addon-feed';
import { loadAddon } from './addon-loader';
import { toSample } from './addon-reading';
import { hostLoadProbe, thisPlatform } from './host-load';
import { jobProbe } from './job-probe';
import { readThroughSmi } from './smi-queries';
import { SmiSubscription } from './smi-subscription';

/** This machine's GPUs: through the addon, or through nvidia-smi where the addon cannot load. */
export const machineFeed: Feed = {
  platform: thisPlatform,
  time: () => Date.now(),
  now: () => performance.now(),

  async read(signal) {
    const { addon } = loadAddon();
    return addon ? (await readThroughAddon(addon, signal)).devices.map(toSample) : readThroughSmi(signal);
  },

  subscribe(subscriber) {
    const { addon } = loadAddon();
    return addon ? subscribeThroughAddon(addon, subscriber) : new SmiSubscription(subscriber);
  },

  probeJob: jobProbe,
  probeHost: hostLoadProbe,
};
