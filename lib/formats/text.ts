// The one place where users' bytes become text: UTF-8, or UTF-16 with a byte order mark as PowerShell saves it.
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';

/** How much of a file's start tells its encoding. */
export const OPENING_BYTES = 2;

export function decoderFor(opening: Uint8Array): InstanceType<typeof TextDecoder> {
  return new TextDecoder(getBOMEncoding(opening) ?? undefined);
}

/** For text that comes in pieces; a call with none ends it. Give `opening` where the first piece is not the start. */
export function pieceDecoder(opening?: Uint8Array): (piece?: Uint8Array) => string {
  let decoder = opening && decoderFor(opening);
  const first: number[] = [];
  return (piece) => {
    const stream = piece !== undefined;
    if (decoder) return decoder.decode(piece, { stream });
    const held = Uint8Array.from(first);
    first.push(...(piece?.subarray(0, OPENING_BYTES) ?? []));
    if (stream && first.length < OPENING_BYTES) return '';
    decoder = decoderFor(Uint8Array.from(first));
    return decoder.decode(held, { stream: true }) + decoder.decode(piece, { stream });
  };
}
