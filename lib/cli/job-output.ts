import { fstatSync, writeSync } from 'node:fs';
import { Writable } from 'node:stream';

/**
 * Node's own stream for a file takes a write that a full disk has cut short for a whole one, and closes after an error.
 * This one reports each, and stays open, so that the log goes on once there is room again.
 */
export function jobOutput(stream: NodeJS.WriteStream & { fd: number }): NodeJS.WritableStream {
  const { fd } = stream;
  // On Windows, not every stream has a status to ask for.
  if (process.platform === 'win32' || !fstatSync(fd).isFile()) return stream;
  const file = new Writable({
    write(chunk: Buffer, _encoding, done) {
      try {
        for (let written = 0; written < chunk.length;) written += writeSync(fd, chunk, written);
      } catch (error) {
        file.emit('error', error);
      }
      done();
    },
  });
  return Object.assign(file, { fd });
}
