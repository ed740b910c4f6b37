import type { Command } from 'commander';
import { listQueue } from '../admission/listing';
import { queueView } from '../report/queue-view';
import { deviceFlag } from './flags';
import { print, printJson, tell } from './output';

export function defineQueue(program: Command): void {
  program
    .command('queue')
    .description('list who holds and who waits for each GPU')
    .addOption(deviceFlag())
    .option('--json', 'print one JSON object')
    .addHelpText('after', '\nIt reads the ledger that "watchgpu run" uses: WATCHGPU_LEDGER, or the one for this user.')
    .action(async (_flags, command: Command) => {
      const { device, json } = command.optsWithGlobals<{ device?: string[]; json?: boolean }>();
      const listing = await listQueue(device);
      if (listing.error) tell(`No GPU can be read (${listing.error.code}), so this is from the ledger alone.`);
      if (json) printJson(listing);
      else print(queueView(listing, Date.now()));
    });
}
