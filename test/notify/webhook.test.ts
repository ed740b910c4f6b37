import { webhookAt } from '../../lib/notify/webhook';
import { receiver, SECRET } from './receiver';

const post = (url: string, timeoutMs?: number) =>
  webhookAt(url, '--notify', timeoutMs)('{}', new AbortController().signal);

test('it posts JSON to the whole address, with its credentials as basic authentication', async () => {
  const { url, requests } = await receiver();
  expect(await post(`${url.replace('//', '//me:p%40ss%@')}?key=1`)).toBeNull();
  expect(requests).toMatchObject([
    {
      method: 'POST',
      url: `/hooks/${SECRET}?key=1`,
      headers: { 'content-type': 'application/json', authorization: `Basic ${btoa('me:p@ss%')}` },
    },
  ]);
});

test.each([
  [404, {}, { mayPass: false }],
  [500, {}, { mayPass: true }],
  [429, { 'retry-after': '2.5' }, { mayPass: true, retryAfterMs: 2500 }],
  [429, { 'retry-after': 'Fri, 01 Jan 2100 00:00:00 GMT' }, { mayPass: true, retryAfterMs: expect.any(Number) }],
  [429, { 'retry-after': 'soon' }, { mayPass: true }],
])('HTTP %d with %j gives %j, and none of its words', async (status, headers, expected) => {
  const { url } = await receiver((response) => response.writeHead(status, SECRET, headers).end(SECRET));
  expect(await post(url)).toEqual({ problem: `the receiver answered HTTP ${status}`, ...expected });
});

test('a redirect is not followed', async () => {
  const elsewhere = await receiver();
  const { url } = await receiver((response) => response.writeHead(307, { location: elsewhere.url }).end());
  expect([(await post(url))?.mayPass, elsewhere.requests]).toEqual([false, []]);
});

test('an answer that never ends counts, and one that never begins or breaks off may be tried again', async () => {
  const [endless, silent, broken] = await Promise.all([
    receiver((response) => response.write('ok')),
    receiver(() => {}),
    receiver((response) => response.destroy()),
  ]);
  expect(await Promise.all([post(endless.url), post(silent.url, 20), post(broken.url)])).toEqual([
    null,
    { problem: 'the receiver did not answer in time', mayPass: true },
    { problem: 'the receiver cannot be reached (ECONNRESET)', mayPass: true },
  ]);
});

test.each(['', `127.0.0.1/${SECRET}`, `file:///${SECRET}`, `http://[${SECRET}`])('%j is refused unquoted', (url) => {
  expect(() => post(url)).toThrow(new TypeError('--notify must be a URL that begins with http:// or https://'));
});
