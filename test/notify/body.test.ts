import fc from 'fast-check';
import { WatchGpuError } from '../../lib/contract/error';
import { bodyOf } from '../../lib/notify/body';
import { chatText } from '../../lib/notify/chat-text';
import { newsOfError, newsOfEvent } from '../../lib/notify/news';
import { jobSubject } from '../../lib/notify/subject';
import { shown } from './receiver';

/** What Slack, Mattermost or Discord acts on, once it has decoded the entities. */
const ACTIVE = /<!|[@#~]\w|\w:[\w/]|\w[.。][a-z]|www\d*\.\w|\]\(|\]\[|\d\.\d+\.\d/i;
const decoded = (text: string) => text.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&');
const ORIGIN = { name: 'unet', host: 'gpu1', secrets: [] };

describe('the text', () => {
  const hostile = [
    ...['<!channel>', '<!subteam^S1|ops>', '<@U024BE7LH>', '<@&1234>', '<#C024|general>', '<https://a.example|x>'],
    ...['@here', '@channel', '@all', '@everyone', '#general', '~town-square', 'me@a.example', '&#64;here'],
    ...['https://a.example/x', 'www.a.example', 'www1.2a', 'a.example', 'a。example', '192.0.2.1/x', '1.5.example'],
    ...['mailto:me', 'tel:123', '[x](/hooks)', '![x](//a.example)', '[x][1]', '`@here`', '\\@here'],
  ];

  test.each(hostile)('%s neither mentions nor links, and reads as it was written', (text) => {
    const sent = chatText([text]);
    expect(sent).not.toMatch(/[<>]/);
    expect(decoded(sent)).not.toMatch(ACTIVE);
    expect(shown(decoded(sent))).toBe(text);
  });

  test('nor does any mix of them, whatever the length', () => {
    const piece = fc.constantFrom(...hostile, ' ', '\n', '\u200b', '.', '1', '😀', '&'.repeat(99), 'x'.repeat(500));
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 40, size: 'max' }), (pieces) => {
        const sent = chatText([pieces.join('')]);
        expect(decoded(sent)).not.toMatch(ACTIVE);
        expect(sent).not.toMatch(/[<>\n]|\p{Cs}|&(?!amp;|lt;|gt;)/u);
        expect(sent.length).toBeLessThanOrEqual(2000);
      }),
    );
  });

  test('figures and sentences are left whole, and only our own lines begin a line', () => {
    expect(chatText(['Full in 1.5 h: 15.43 GiB.', 'a\r\n\u2028b\x1b[2J'])).toBe('Full in 1.5 h: 15.43 GiB.\na b [2J');
  });
});

describe('the body', () => {
  const leak = (fields: object) =>
    newsOfEvent({ type: 'leak', message: 'It grows.', remedies: [], ...fields } as never)!;

  test('has the exact event beside the inert text', () => {
    const news = leak({ holder: 'self.log', message: 'self.log grows.', remedies: [{ text: 'Call item().' }] });
    expect(JSON.parse(bodyOf(news, ORIGIN, 5))).toMatchObject({
      ...{ version: 1, name: 'unet', host: 'gpu1', time: 5, event: { type: 'leak', holder: 'self.log' } },
      text: 'watchgpu: unet on gpu1: leak found\nself\u200b.log grows.\nTry: Call item().',
    });
  });

  test('is bounded', () => {
    const long = 'é'.repeat(1e5);
    const cut = JSON.parse(bodyOf(leak({ holder: long, remedies: Array(99).fill({ text: 'x' }) }), ORIGIN, 0));
    expect([cut.event.holder.length, cut.event.remedies.length]).toEqual([2000, 10]);
    const huge = bodyOf(leak({ message: long, remedies: Array(99).fill({ id: long, text: long }) }), ORIGIN, 0);
    expect(JSON.parse(huge).event).toEqual({ type: 'leak' });
  });

  test("has no line of a dry run's output", () => {
    const news = newsOfError(new WatchGpuError('trace-failed', 'The dry run failed.\ntoken=abc'));
    expect(bodyOf(news, ORIGIN, 0)).not.toContain('abc');
  });
});

test.each([
  ['averted', 'risk cleared'],
  ['came-true', 'memory ran out'],
])('a risk that ends as %s is headed "%s"', (outcome, headline) => {
  const news = newsOfEvent({ type: 'risk-cleared', index: 0, source: 'nvml', cause: 'creep', outcome } as never);
  expect(news).toMatchObject({ headline, details: [expect.stringContaining('creep risk on GPU 0')] });
});

test('a batch that is lowered before the first attempt is no retry', () => {
  expect(newsOfEvent({ type: 'change', attempt: 1, cause: 'capacity', remedy: '', reason: '' })).toBeNull();
});

test.each([
  ['/opt/venv/bin/python3.11', ['-u', 'src/train.py', '--token', 'abc'], 'python3.11 train.py'],
  ['C:\\venv\\python.exe', ['D:\\work\\train.py'], 'python.exe train.py'],
  ['torchrun', ['--key=abc.py', 'https://abc@a.example/train.py'], 'torchrun'],
  ['TOKEN=abc', ['python', 'train.py'], 'train.py'],
  ['python train.py --token abc', [], 'a job'],
])('without a name, %s %j is called "%s"', (command, args, name) => {
  expect(jobSubject(undefined, command, args).name).toBe(name);
});
