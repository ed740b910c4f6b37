import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { loadJob } from '../../lib/launch';
import { folderWith, loadIn, TINY_LLAMA } from './support';

const servers: Server[] = [];
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

async function hub(answer: RequestListener = (_request, response) => response.end(JSON.stringify(TINY_LLAMA))) {
  const requests: [path?: string, authorization?: string][] = [];
  const server = createServer((request, response) => {
    requests.push([request.url, request.headers.authorization]);
    answer(request, response);
  });
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const env = { HF_ENDPOINT: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, HF_HOME: folderWith({}) };
  return { requests, env };
}

test('only the config is fetched, at the revision that the file names and with the token', async () => {
  const { requests, env } = await hub();
  const files = { 'job.yaml': 'base_model: acme/small\nrevision_of_model: v2' };
  const job = await loadIn(files, 'job.yaml', { env: { ...env, HF_TOKEN: 'made-up' } });
  expect(job.model).toEqual({ config: TINY_LLAMA });
  expect(requests).toEqual([['/acme/small/resolve/v2/config.json', 'Bearer made-up']]);
});

test('the token does not follow a redirect to another server', async () => {
  const other = await hub();
  const { env } = await hub((_request, response) => response.writeHead(307, { location: other.env.HF_ENDPOINT }).end());
  expect(await loadJob('acme/small', { env: { ...env, HF_TOKEN: 'made-up' } })).toEqual({
    model: { config: TINY_LLAMA },
  });
  expect(other.requests).toEqual([['/', undefined]]);
});

test('nothing is asked for a known name, a cached one, a slip or a path, or while offline', async () => {
  const { requests, env } = await hub();
  const HF_HOME = folderWith({
    'hub/models--acme--small/refs/main': 'abc123\n',
    'hub/models--acme--small/snapshots/abc123/config.json': TINY_LLAMA,
  });
  expect(await loadJob('openai-community/gpt2', { env })).toEqual({ model: 'openai-community/gpt2' });
  expect(await loadJob('acme/small', { env: { ...env, HF_HOME } })).toEqual({ model: { config: TINY_LLAMA } });
  await expect(loadJob('resnet05', { env })).rejects.toThrow('nearest are');
  await expect(loadJob('../out/last', { env })).rejects.toThrow('no folder with a config.json');
  await expect(loadJob('acme/small', { env: { ...env, HF_HUB_OFFLINE: 'true' } })).rejects.toThrow('offline');
  expect(requests).toEqual([]);
});

test.each<[string, RequestListener]>([
  ['set HF_TOKEN', (_request, response) => response.writeHead(401).end()],
  ['no config.json', (_request, response) => response.writeHead(404).end()],
  ['status 503', (_request, response) => response.writeHead(503).end()],
  ['not valid JSON', (_request, response) => response.end('<html>')],
  ['over the limit', (_request, response) => response.end(Buffer.alloc(2 ** 24 + 1))],
  ['could not be reached', (request) => request.socket.destroy()],
])('a failure says "%s"', async (cause, answer) => {
  const { env } = await hub(answer);
  await expect(loadJob('acme/small', { env })).rejects.toMatchObject({
    code: 'bad-config',
    message: expect.stringContaining(cause),
  });
});

test('a token that cannot be sent is not shown', async () => {
  const { env } = await hub();
  const error = await loadJob('acme/small', { env: { ...env, HF_TOKEN: 'made\nup' } }).catch((error) => error);
  expect(error.message).toMatch(/check HF_ENDPOINT and HF_TOKEN/);
  expect(error.message).not.toContain('made');
});

test("a launch file's model stays a name where it is not found", async () => {
  expect(await loadIn({ 'job.yaml': 'base_model: acme/small' }, 'job.yaml')).toMatchObject({ model: 'acme/small' });
});

test('the signal ends the wait', async () => {
  const stopper = new AbortController();
  const { env } = await hub(() => stopper.abort());
  await expect(loadJob('acme/small', { env, signal: stopper.signal })).rejects.toMatchObject({ code: 'aborted' });
});
