import { spawn } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fakeEnvironment, ROOT, type Machine } from '../../support/fake';
import { scratchFolder } from '../../support/scratch';

export const TRAINER = join(__dirname, 'trainer.cjs');
export const FAMILY = join(__dirname, 'family.cjs');

export async function until(holds: () => unknown) {
  while (!holds()) await sleep(10);
}

/** Starts a Node program on the fake driver, with empty GPUs and a ledger of its own. */
export function start(args: string[], machine: Machine = {}, ledger = scratchFolder()) {
  const env = { ...fakeEnvironment({ devices: [{ used: 0 }], ...machine }), WATCHGPU_LEDGER: ledger };
  const child = spawn(process.execPath, args, { env, cwd: ROOT, timeout: 55_000 });
  const seen = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (data) => (seen[name] += data));
  const lines = () =>
    seen.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const ended = new Promise<{ code: unknown } & typeof seen>((done) =>
    child.on('close', (code, signal) => done({ code: code ?? signal, ...seen })),
  );
  return { child, env: env as NodeJS.ProcessEnv, seen, lines, ended };
}

export function startHost(options: object, machine?: Machine) {
  const all = { command: process.execPath, intervalMs: 20, ...options };
  return start([join(__dirname, 'host.cjs'), JSON.stringify(all)], machine);
}

export function startTrainer(part: object, args: string, options: object = {}, machine: Machine = {}) {
  const env = { TRAINER: JSON.stringify({ devices: machine.devices, ...part }), ...machine.env };
  return startHost({ args: [TRAINER, ...args.split(' ').filter(Boolean)], ...options }, { ...machine, env });
}

export async function resultOf(host: ReturnType<typeof start>) {
  const { code, stderr } = await host.ended;
  if (code !== 0) throw new Error(`The host ended with ${code}: ${stderr}`);
  const events = host.lines();
  return { ...events.pop(), events, output: stderr };
}

/** Runs trainer.cjs through `runJob`. */
export const train = (...args: Parameters<typeof startTrainer>) => resultOf(startTrainer(...args));

export const words = ({ args }: { args: string[] }) => args.slice(1).join(' ');

export function isAlive(pid: number | string) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** Of family.cjs. */
export function familyIn(folder: string) {
  const read = (name: string) => (existsSync(join(folder, name)) ? readFileSync(join(folder, name), 'utf8') : '');
  const roles = readdirSync(folder).flatMap((name) => (name.endsWith('.pid') ? name.slice(0, -4) : []));
  return {
    living: roles.filter((role) => isAlive(read(`${role}.pid`))),
    signals: Object.fromEntries(roles.map((role) => [role, read(`${role}.signals`).trim()])),
    pidOf: (role: string) => Number(read(`${role}.pid`)),
  };
}

export const everyone = (signal: string) => ({ leader: signal, stubborn: signal, daemon: signal, bare: signal });
