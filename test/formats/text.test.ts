import { pieceDecoder } from '../../lib/formats/text';

const TEXT = 'Épo 1/9 █ 🚀\r\n';
const utf16 = () => Buffer.from(`\ufeff${TEXT}`, 'utf16le');

test.each([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a byte order mark', Buffer.from(`\ufeff${TEXT}`)],
  ['UTF-16LE', utf16()],
  ['UTF-16BE', utf16().swap16()],
])('%s is the same text in pieces of any size', (_, bytes) => {
  for (let size = 1; size <= bytes.length; size++) {
    const decode = pieceDecoder();
    let text = '';
    for (let at = 0; at < bytes.length; at += size) text += decode(bytes.subarray(at, at + size));
    expect(text + decode()).toBe(TEXT);
  }
});

test('a text of one byte is not lost', () => {
  const decode = pieceDecoder();
  expect(decode(Buffer.from('7')) + decode()).toBe('7');
});
