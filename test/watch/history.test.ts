import { History } from '../../lib/watch/trend/history';

test('keeps order, the latest entries and a trace of all, in little room', () => {
  const history = new History<{ from: number; to: number }>(64, (older, newer) => ({ from: older.from, to: newer.to }));
  for (let i = 0; i < 200_000; i++) history.add({ from: i, to: i + 1 });
  const entries = history.entries();
  expect(entries.length).toBeLessThan(13 * 64);
  expect(entries.map(({ from }) => from)).toEqual([0, ...entries.slice(0, -1).map(({ to }) => to)]);
  expect(entries.at(-63)).toEqual({ from: 199_937, to: 199_938 });
});
