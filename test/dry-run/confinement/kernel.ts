import { execFileSync } from 'node:child_process';

const ASK = 'import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))';
const version = Number(execFileSync('python3', ['-IS', '-c', ASK]));

/** A test of what only Landlock does, from this version of it on. */
export const withLandlock = (least = 1) => (version >= least ? test : test.skip);
