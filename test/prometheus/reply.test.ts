import fc from 'fast-check';
import { parseReply } from '../../lib/fleet/prometheus/reply';

const plain = fc.tuple(fc.maxSafeNat(), fc.nat(6)).map(([digits, places]) => String(digits / 10 ** places));
const value = fc.oneof(
  { arbitrary: plain, weight: 3 },
  { arbitrary: fc.nat().map(String), weight: 9 },
  fc.double().map(String),
  fc.constantFrom('NaN', '+Inf', '9223372036854775794'),
);
const point = fc.tuple(
  fc.nat(2e12).map((ms) => ms / 1000),
  value,
);
const label = fc.oneof(fc.string(), fc.constantFrom('"values":[[1,"2"]]', ']]', '\\'));
const series = fc.record({ metric: fc.record({ values: label }), values: fc.array(point, { minLength: 1 }) });

test('points are read exactly as JSON.parse and Number read them, however the reply is spaced', () => {
  const property = fc.property(fc.array(series), fc.constantFrom(0, 2), (result, indent) => {
    const reply = parseReply(JSON.stringify({ status: 'success', data: { result } }, null, indent));
    const expected = result.map(({ metric, values }) => ({ labels: metric, points: values.flat().map(Number) }));
    expect(reply).toEqual({ status: 'success', series: expected, warnings: [] });
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each(['[[]]', '[]', '[[1]]', '[[1,"2"],[3]]', '[[null,"2"]]', '7'])('values of %s are not a reply', (values) => {
  expect(parseReply(`{"status":"success","data":{"result":[{"metric":{},"values":${values}}]}}`)).toBeNull();
});
