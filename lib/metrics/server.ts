import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { Registry } from 'prom-client';
import { messageOf, WatchGpuError } from '../contract/error';
import type { Watcher } from '../watch/watcher';
import { registerMetrics } from './register';

export interface MetricsServer {
  url: string;
  close(): void;
}

interface ServerOptions {
  host: string;
  port: number;
  peakWindowMs?: number | undefined;
}

const MOST_CONNECTIONS = 256;
const REQUEST_TIMEOUT_MS = 10_000;

export async function serveMetrics(watcher: Watcher, options: ServerOptions): Promise<MetricsServer> {
  const registry = new Registry();
  registerMetrics(watcher, { registry, peakWindowMs: options.peakWindowMs });
  const server = createServer({ requestTimeout: REQUEST_TIMEOUT_MS }, (request, response) => {
    answer(request, response, registry).catch((error: unknown) => reply(response, 500, messageOf(error)));
  });
  limitConnections(server);
  await listen(server, options);

  const { address, family, port } = server.address() as AddressInfo;
  return {
    url: `http://${family === 'IPv6' ? `[${address}]` : address}:${port}/metrics`,
    close: () => server.close().closeAllConnections(),
  };
}

/** Refusing newcomers would let idle connections lock a scraper out, so the one that has been idle longest goes. */
function limitConnections(server: Server): void {
  const longestIdleFirst = new Set<Socket>();
  server.on('request', ({ socket }) => longestIdleFirst.delete(socket) && longestIdleFirst.add(socket));
  server.on('connection', (socket) => {
    longestIdleFirst.add(socket.once('close', () => longestIdleFirst.delete(socket)));
    if (longestIdleFirst.size <= MOST_CONNECTIONS) return;
    const [idlest] = longestIdleFirst;
    longestIdleFirst.delete(idlest!.destroy());
  });
}

async function listen(server: Server, { host, port }: ServerOptions): Promise<void> {
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    const message = `Cannot listen on ${host}, port ${port} (${messageOf(cause)}). Choose another --port or --host.`;
    throw new WatchGpuError('listen-failed', message, { cause });
  }
}

async function answer({ method, url }: IncomingMessage, response: ServerResponse, registry: Registry): Promise<void> {
  if (url?.split('?')[0] !== '/metrics') return reply(response, 404, 'The metrics are at /metrics.');
  if (method !== 'GET' && method !== 'HEAD') return reply(response.setHeader('allow', 'GET, HEAD'), 405, 'Use GET.');
  // A HEAD request must not count as the scrape that has seen a peak.
  const text = method === 'GET' ? await registry.metrics() : '';
  response.setHeader('content-type', registry.contentType).end(text);
}

function reply(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(`${text}\n`);
}
