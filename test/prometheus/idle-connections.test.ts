import { once } from 'node:events';
import { connect } from 'node:net';
import { serveMetrics } from '../../lib/metrics/server';
import { simulate } from '../support/simulation';
import { until } from './serving';

test.each([
  ['say nothing', ''],
  ['stop in the middle of a request', 'GET /metrics HTTP/1.1\r\n'],
])('connections that %s give way to a scrape, oldest first', async (_, text) => {
  const server = await serveMetrics(simulate(0).watcher, { host: '127.0.0.1', port: 0 });
  const sockets = [];
  try {
    while (sockets.length < 260) {
      const socket = connect(Number(new URL(server.url).port), '127.0.0.1').on('error', () => {});
      sockets.push(socket.resume());
      await once(socket, 'connect');
      socket.write(text);
    }
    expect(await (await fetch(server.url)).text()).toContain('watchgpu_source_up');
    const closed = () => sockets.flatMap((socket, i) => (socket.destroyed ? i : []));
    await until(() => closed().length >= 5);
    expect(closed()).toEqual([0, 1, 2, 3, 4]);
  } finally {
    server.close();
  }
});
