import { Option, type Command } from 'commander';
import { WatchGpuError } from '../contract/error';
import type { Notifier } from '../notify/notifier';
import { canFollowJobs } from '../telemetry/job-probe';
import { readGpus } from '../watch/read-gpus';
import { watchGpu } from '../watch/watcher';
import { playDemo } from './demo';
import { display } from './displays';
import { deviceFlag, wholeNumber } from './flags';
import { defineFleetFlags, runFleet, type FleetFlags } from './fleet';
import { notifyFlag, withNotifier } from './notify';
import { EXIT_BAD_INPUT, EXIT_NO_DRIVER, exitCodeFor, tell } from './output';
import { stopOnSignals } from './stopper';

interface LiveFlags extends FleetFlags {
  pid?: number;
  progress?: string;
  probeFile?: string;
  epochs?: number;
  record?: string;
  notify?: string;
  demo?: boolean;
  demoWithoutGpu?: boolean;
}

export function defineLive(program: Command): void {
  program
    .addOption(deviceFlag())
    .option('-i, --interval <ms>', 'time between samples (default: 1000; for a fleet, 60000)', wholeNumber(86_400_000))
    .option('--pid <pid>', 'the job: tells it from neighbours, watches its RAM, ends with it', wholeNumber(2 ** 32))
    .option('--progress <file>', "the trainer's log, followed for epochs")
    .option('--probe-file <file>', "the file in the job's WATCHGPU_PROBE")
    .option('--epochs <count>', 'how many epochs are planned', wholeNumber(1e9))
    .option('--duration <seconds>', 'stop after this long', wholeNumber(2_000_000))
    .option('--record <file>', 'append the run to this file, for "watchgpu replay"')
    .addOption(notifyFlag().conflicts('once'))
    .option('--json', 'one JSON event a line, then the report')
    .addOption(
      new Option('--demo', 'play a leak on a simulated GPU').conflicts([
        'device',
        'interval',
        'pid',
        'progress',
        'probeFile',
        'epochs',
      ]),
    )
    .option('--demo-without-gpu', 'play the demo if no GPU can be read')
    .addHelpText(
      'after',
      '\nExample:\n  watchgpu --pid 4242 --progress train.log\n  watchgpu --prometheus http://localhost:9090 --once',
    )
    .action((flags: LiveFlags) =>
      withNotifier(
        flags.notify,
        () => ({ name: flags.pid === undefined ? null : `process ${flags.pid}`, secrets: [] }),
        (notifier) =>
          flags.prometheus === undefined ? runLive(flags, notifier) : runFleet(flags.prometheus, flags, notifier),
      ),
    );
  defineFleetFlags(program);
}

async function runLive(flags: LiveFlags, notifier?: Notifier): Promise<void> {
  const isDemo = flags.demo || !(await hasGpu(flags));
  const stopper = stopOnSignals(flags.duration);
  if (isDemo) return playDemo(flags, stopper.signal, notifier);

  const { device: devices, interval: intervalMs, epochs: totalEpochs, pid, progress, probeFile: probe, record } = flags;
  const watcher = watchGpu({ devices, intervalMs, totalEpochs, pid, progress, probe, record, signal: stopper.signal });
  watcher.once('sample', ({ source }) => {
    if (source === 'nvidia-smi')
      tell('The addon did not load, so nvidia-smi is the source; "watchgpu doctor" says why.');
  });
  if (pid !== undefined && canFollowJobs()) {
    let wasSeen = false;
    watcher.on('sample', () => {
      const isRunning = watcher.status().some((device) => device.hostRam !== null);
      wasSeen ||= isRunning;
      if (isRunning || stopper.signal.aborted) return;
      tell(wasSeen ? `Process ${pid} has ended.` : `There is no process ${pid}.`);
      if (wasSeen) notifier?.processEnded(pid);
      else process.exitCode = EXIT_BAD_INPUT;
      stopper.abort();
    });
  }
  await display(watcher, { json: flags.json, samples: true, notifier });
}

/** Throws when there is none, unless the demo is wanted then. */
async function hasGpu({ device: devices, demoWithoutGpu }: LiveFlags): Promise<boolean> {
  try {
    await readGpus({ devices });
    return true;
  } catch (error) {
    if (!demoWithoutGpu || !(error instanceof WatchGpuError) || exitCodeFor(error.code) !== EXIT_NO_DRIVER) throw error;
    tell(`No GPU can be read here (${error.code}), so this is the demo. "watchgpu doctor" says more.`);
    return false;
  }
}
