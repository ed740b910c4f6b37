#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { messageOf, WatchGpuError } from '../contract/error';
import { defineDiagnose } from './diagnose';
import { defineDoctor } from './doctor';
import { defineEstimate } from './estimate';
import { defineLive } from './live';
import { guardNotifyUrl, withoutNotifyUrl } from './notify';
import { EXIT_BAD_INPUT, exitCodeFor, tell } from './output';
import { defineQueue } from './queue';
import { defineReplay } from './replay';
import { defineRun } from './run';
import { defineServe } from './serve';
import { defineStatus } from './status';
import { defineTrace } from './trace';

// As when piped into `head`.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

const program = new Command('watchgpu')
  .description('Watch GPU memory, and warn before a training job runs out of it.')
  .version(version)
  .enablePositionalOptions()
  .showHelpAfterError('Try "watchgpu --help".')
  .exitOverride();
guardNotifyUrl(program);
defineLive(program);
defineStatus(program);
defineEstimate(program);
defineTrace(program);
defineDiagnose(program);
defineReplay(program);
defineRun(program);
defineQueue(program);
defineServe(program);
defineDoctor(program);

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT_BAD_INPUT;
  } else if (error instanceof WatchGpuError) {
    // A failed dry run ends with the lines that the script printed last.
    const [first, ...output] = error.code === 'trace-failed' ? error.message.split('\n') : [error.message];
    tell(withoutNotifyUrl(`${first} (${error.code})`));
    output.forEach((line) => tell(line));
    process.exitCode = exitCodeFor(error.code);
  } else if (error instanceof TypeError || error instanceof RangeError) {
    tell(withoutNotifyUrl(messageOf(error)));
    process.exitCode = EXIT_BAD_INPUT;
  } else {
    throw error;
  }
});
