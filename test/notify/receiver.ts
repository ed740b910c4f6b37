import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

export const SECRET = 'T0KEN-s3cret';

const servers: Server[] = [];
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

/** A webhook on loopback. */
export async function receiver(answer: (response: ServerResponse) => unknown = (response) => response.end('ok')) {
  const requests: IncomingMessage[] = [];
  const bodies = [];
  const server = createServer(async (request, response) => {
    requests.push(request);
    bodies.push(await json(request));
    answer(response);
  }).listen(0, '127.0.0.1');
  servers.push(server);
  await once(server, 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/hooks/${SECRET}`, requests, bodies };
}

/** As a reader sees it. */
export const shown = (text: string) => text.replaceAll('\u200b', '');
