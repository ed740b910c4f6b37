import { Outbox } from '../../lib/notify/outbox';
import type { Failure } from '../../lib/notify/webhook';

const BUSY = { problem: 'busy', mayPass: true };

beforeEach(() => jest.useFakeTimers());
afterEach(() => {
  expect(jest.getTimerCount()).toBe(0);
  jest.useRealTimers();
});

/** `sent` holds each try as "body@milliseconds". */
function outbox(answer: (body: string, tries: number) => Failure | null | 'hangs', bodies: string[]) {
  const [sent, warnings, stopper] = [[] as string[], [] as string[], new AbortController()];
  const box = new Outbox(
    async (body, signal) => {
      const reply = answer(body, sent.push(`${body}@${performance.now()}`));
      return reply === 'hangs' ? new Promise((done) => signal.addEventListener('abort', () => done(BUSY))) : reply;
    },
    (problem) => warnings.push(problem),
  );
  bodies.forEach((body) => box.add(body));
  const close = async () => {
    const closedAt = box.close(stopper.signal).then(() => performance.now());
    await jest.runAllTimersAsync();
    return closedAt;
  };
  return { sent, warnings, close, stopper };
}

test('after a burst, one message goes a second, in order', async () => {
  const { sent, warnings } = outbox(() => null, [...'abcdefg']);
  await jest.runAllTimersAsync();
  expect([sent.join(' '), warnings]).toEqual(['a@0 b@0 c@0 d@0 e@0 f@1000 g@2000', []]);
});

test('a message that gets through on a retry keeps its place, and costs no warning', async () => {
  const { sent, warnings } = outbox((_, tries) => (tries < 3 ? BUSY : null), ['a', 'b']);
  await jest.runAllTimersAsync();
  expect([sent.join(' '), warnings]).toEqual(['a@0 a@1000 a@5000 b@5000', []]);
});

test.each([
  [BUSY, 8],
  [{ problem: 'busy', mayPass: false }, 2],
])('%j gets %d tries for two messages, and one warning', async (failure, tries) => {
  const { sent, warnings } = outbox(() => failure, ['a', 'b']);
  await jest.runAllTimersAsync();
  expect([sent.length, warnings]).toEqual([tries, ['busy']]);
});

test.each([
  [7000, 'a@7000'],
  [Infinity, 'a@60000'],
])('Retry-After of %d ms is honoured, up to a minute', async (retryAfterMs, retry) => {
  const { sent } = outbox((_, tries) => (tries === 1 ? { ...BUSY, retryAfterMs } : null), ['a']);
  await jest.runAllTimersAsync();
  expect(sent).toEqual(['a@0', retry]);
});

test('a full queue loses its oldest', async () => {
  const numbers = Array.from({ length: 500 }, (_, i) => `${i}`);
  const { sent, warnings } = outbox(() => null, numbers);
  await jest.runAllTimersAsync();
  expect(sent.map((one) => one.split('@')[0])).toEqual(['0', ...numbers.slice(-100)]);
  expect(warnings).toEqual(['over 100 were waiting']);
});

describe('closing', () => {
  test.each([[[]], [['a', 'b']]])('takes no time when %j are answered at once', async (bodies) => {
    const { close, sent, warnings } = outbox(() => null, bodies);
    expect([await close(), sent.length, warnings]).toEqual([0, bodies.length, []]);
  });

  test('hurries the retries', async () => {
    const { close, sent, warnings } = outbox((_, tries) => (tries < 3 ? BUSY : null), ['a']);
    expect([await close(), sent, warnings]).toEqual([500, ['a@0', 'a@250', 'a@500'], []]);
  });

  test('gives the last message its turn behind one that hangs', async () => {
    const { close, sent, warnings } = outbox((body) => (body === 'a' ? 'hangs' : null), ['a', 'b', 'end']);
    expect([await close(), sent, warnings.length]).toEqual([1500, ['a@0', 'end@1500'], 1]);
  });

  test.each(['hangs', { ...BUSY, retryAfterMs: 9000 }] as const)('ends after 3 s of %j', async (reply) => {
    const { close, sent, warnings } = outbox(() => reply, ['end']);
    expect([await close(), sent, warnings.length]).toEqual([3000, ['end@0'], 1]);
  });

  test('can be cut short', async () => {
    const { close, stopper, sent } = outbox(() => 'hangs', ['a', 'end']);
    setTimeout(() => stopper.abort(), 10);
    expect([await close(), sent]).toEqual([10, ['a@0']]);
  });
});
