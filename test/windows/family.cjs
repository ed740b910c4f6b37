// A chain of processes, one for each argument. Each writes NAME.pid, and ends when NAME.end or `stop` appears.
// One named `launcher` ends as soon as it has started the next; one named `worker` holds 300 MiB.
const { spawn } = require('node:child_process');
const { existsSync, renameSync, writeFileSync } = require('node:fs');

const [name, ...rest] = process.argv.slice(2);
globalThis.held = name === 'worker' && Buffer.alloc(300 * 2 ** 20, 1);
// Detached, since Node would otherwise take its child with it, as Python and cmd.exe do not.
if (rest.length > 0) spawn(process.execPath, [__filename, ...rest], { detached: true, stdio: 'ignore' }).unref();
writeFileSync(`${name}.next`, `${process.pid}`);
renameSync(`${name}.next`, `${name}.pid`);

const isOver = () => existsSync(`${name}.end`) || existsSync('stop') || !existsSync(`${name}.pid`);
if (name !== 'launcher') setInterval(() => isOver() && process.exit(0), 50);
