// @ts-check
// A server whose job outlives it: node examples/web-server/server.mjs [python train.py]
// POST /job starts the job, GET /job tells of it, and DELETE /job stops it. Kill the server at any time and start it again.
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { attachJob, startDetached } from 'watchgpu';

// The command is the server's own, and never comes from a request.
const standIn = fileURLToPath(new URL('stand-in.mjs', import.meta.url));
const [command = '', ...args] = process.argv.length > 2 ? process.argv.slice(2) : [process.execPath, standIn];
const log = process.env.JOB_LOG ?? 'train.log';

// The log's path is all that has to be remembered.
let job = await attach();

async function attach() {
  const found = await attachJob({ log });
  found?.watcher?.on('oom-risk', ({ message }) => console.warn(message));
  found?.ended.then(({ message }) => console.log(message), console.error);
  return found;
}

/** @param {string | undefined} method */
async function handle(method) {
  if (method === 'POST') job = await startDetached({ command, args, log }).then(attach);
  if (method === 'DELETE') await job?.stop();
  return job && { pid: job.pid, state: job.state, gpus: job.watcher?.status(), ending: job.ending };
}

const server = createServer(async ({ method, url, headers }, response) => {
  /** @type {(status: number, body: unknown) => void} */
  const send = (status, body) =>
    void response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`);
  // Any page in a browser can send requests to loopback.
  if (headers.origin || !/^(127\.0\.0\.1|localhost):\d+$/.test(headers.host ?? '')) return send(403, null);
  if (url !== '/job') return send(404, null);
  await handle(method).then(
    (body) => send(200, body),
    (error) => send(error.code === 'log-in-use' ? 409 : 500, { error: error.message }),
  );
}).listen(Number(process.env.PORT ?? 8080), '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${port}/job`);
});
