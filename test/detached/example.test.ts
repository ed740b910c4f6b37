// The example server is really killed, and started again.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { fakeEnvironment, ROOT } from '../support/fake';
import { isAlive, newLog, own, until } from './support';

async function serve(log: string) {
  const env = fakeEnvironment({ env: { JOB_LOG: log, PORT: '0' } });
  const server = spawn(process.execPath, ['examples/web-server/server.mjs'], { cwd: ROOT, env, detached: true });
  own(server.pid!);
  let printed = '';
  server.stdout.on('data', (text) => (printed += text));
  await until(() => /http:.*\n/.test(printed));
  const url = /http:.*/.exec(printed)![0];
  return {
    url,
    ask: async (method = 'GET') => (await fetch(url, { method })).json(),
    /** Its whole group, as a terminal does. `close` also shows that the job holds none of its pipes. */
    kill: (signal: string) => process.kill(-server.pid!, signal) && once(server, 'close'),
  };
}

test('the server finds its job again, alive and then dead', async () => {
  const log = newLog();
  const first = await serve(log);
  expect((await fetch(first.url, { method: 'POST', headers: { origin: 'null' } })).status).toBe(403);
  expect(await first.ask()).toBeNull();
  const pid = own((await first.ask('POST')).pid);
  await first.kill('SIGKILL');
  const { size } = statSync(log);
  await until(() => statSync(log).size > size);

  const second = await serve(log);
  await until(async () => (await second.ask()).gpus[0]?.epochsCompleted > 0);
  expect(await second.ask()).toMatchObject({
    pid,
    state: 'running',
    gpus: [{ totalEpochs: 120, level: 'ok', hostRam: { usedBytes: expect.any(Number) } }],
  });
  expect((await fetch(second.url, { method: 'POST' })).status).toBe(409);
  await second.kill('SIGINT');
  expect(isAlive(pid)).toBe(true);

  process.kill(pid, 'SIGKILL');
  await until(() => !isAlive(pid));
  expect(await (await serve(log)).ask()).toMatchObject({
    pid,
    state: 'ended',
    ending: { outcome: 'failed', exitSignal: 'SIGKILL', diagnosis: { cause: 'host-ram', isCertain: false } },
  });
});
