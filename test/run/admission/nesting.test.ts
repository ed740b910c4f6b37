import { join } from 'node:path';
import { GiB } from '../../../lib/contract/units';
import { ROOT } from '../../support/fake';
import { start, until } from '../job/support';

const CLI = join(ROOT, 'dist/cli.js');
const runWith = (...flags: string[]) => [CLI, 'run', ...flags, '--', process.execPath];

/** Leases 10 GiB when told to, tries for 10 more, and stays until its input ends. */
const INNER = `
  const { waitForGpu } = require('./dist'), take = () => waitForGpu({ freeBytes: 10 * 2 ** 30, timeoutMs: 0 });
  const codeOf = (lease) => lease.then(() => 'leased', ({ code }) => code);
  console.log('"started"');
  process.stdin.once('data', async () => console.log(JSON.stringify([await codeOf(take()), await codeOf(take())])));`;

test.concurrent("a run inside a run draws on its parent's lease, at any depth", async () => {
  const nested = runWith('--free', '10GiB', '--wait', '0');
  const { code, stdout } = await start([...nested, ...nested, ...nested, '-p', '"trained"']).ended;
  expect([code, stdout]).toEqual([0, 'trained\n']);
});

test.concurrent(
  'it goes before an outsider that waits for the parent, and leases inside still exclude each other',
  async () => {
    const outer = start([...runWith('--free', '10GiB'), '-e', INNER]);
    await until(() => outer.lines().length === 1);
    const stranger = (source: string) =>
      start([
        '-e',
        `const { waitForGpu } = require('./dist'), ledger = process.argv[1]; ${source}`,
        outer.env.WATCHGPU_LEDGER!,
      ]);
    const outsider = stranger(
      `waitForGpu({ freeBytes: ${12 * GiB}, ledger, onWait: (status) => console.log(JSON.stringify(status)) })`,
    );
    await until(() => outsider.lines().length === 1);
    outer.child.stdin.write('\n');
    await until(() => outer.lines().length === 2);
    expect(outer.lines()[1]).toEqual(['leased', 'timed-out']);

    // To anyone else, the two leases are one.
    const onlooker = stranger(
      `waitForGpu({ freeBytes: ${12 * GiB}, ledger, onWait: ({ devices }) => process.exit(console.log(JSON.stringify(devices))) })`,
    );
    await onlooker.ended;
    expect(onlooker.lines()[0]).toMatchObject([{ leasedBytes: 10 * GiB }]);
    outer.child.stdin.end();
    expect([(await outer.ended).code, (await outsider.ended).code]).toEqual([0, 0]);
  },
);

test.concurrent('a job that asks before it has been attached is not turned away', async () => {
  const child = `require('./dist').waitForGpu({ freeBytes: ${10 * GiB}, timeoutMs: 0 }).then(() => console.log('leased'))`;
  const parent = `require('./dist').waitForGpu({ freeBytes: ${10 * GiB} }).then(async (lease) => {
    const { pid } = child_process.spawn(process.execPath, ['-e', process.argv[1]], { stdio: 'inherit' });
    const hasAsked = () => fs.readdirSync(process.env.WATCHGPU_LEDGER).filter((name) => name.endsWith('l')).length > 1;
    while (!hasAsked()) await new Promise((resolve) => setTimeout(resolve, 5));
    await lease.attach(pid);
  })`;
  expect(await start(['-e', parent, child]).ended).toEqual({ code: 0, stdout: 'leased\n', stderr: '' });
});
