import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { diagnose } from '../../lib/core';
import { fixture, fixturePath, torchOom } from '../diagnose/logs';
import { ROOT } from '../support/fake';
import { scratchFolder } from '../support/scratch';

const cli = (args: string[], input: string | Buffer = '') =>
  spawnSync(process.execPath, ['dist/cli.js', 'diagnose', ...args], { cwd: ROOT, input, encoding: 'utf8' });

test('a file gets its cause, the evidence and what to type', () => {
  const { stdout, status } = cli([fixturePath('logs/reference-2.log')]);
  expect(status).toBe(0);
  expect(stdout).toMatch(/\(capacity\)[^]*13: RuntimeError[^]*--batch-size [567]\n[^]*will not help/);
});

test('--json is what diagnose returns, with the flags as options', () => {
  const log = torchOom();
  const { stdout } = cli('--json --batch-size 8 --trainer yolov5 --gpu T4 --exit-code 1'.split(' '), log);
  expect(JSON.parse(stdout)).toEqual(
    diagnose(log, { job: { batchSize: 8, trainer: 'yolov5' }, gpu: 'T4', exitCode: 1 }),
  );
});

test('a log that PowerShell saved is read', () => {
  const [path, log] = [join(scratchFolder(), 'train.log'), fixture('logs/41-host-ram.log')];
  writeFileSync(path, `\ufeff${log.replaceAll('\n', '\r\n')}`, 'utf16le');
  expect(JSON.parse(cli([path, '--json']).stdout)).toEqual(diagnose(log));
});

test('a signal is enough without any output', () => {
  expect(cli(['-', '--signal', 'kill']).stdout).toMatch(/probably \(host-ram\)/);
});

test('log text cannot drive the terminal', () => {
  const { stdout } = cli([], `\x1b]0;title\x07\x9b2J\u202e\x1bc${torchOom()}`);
  expect(stdout).toContain('Tried to allocate');
  expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{C}/u);
});

test.each<[string, string[], string | Buffer]>([
  ['is empty', [], '\n'],
  ['is binary', [], gzipSync(fixture('logs/reference-2.log'))],
  ['is no training log', [], 'name,age\nAda,36\n'],
  ['cannot be read', ['no-such.log'], ''],
  ['a known name', ['--model', 'yolov5q'], torchOom()],
])('exit 2 and a message: %s', (message, args, input) => {
  expect(cli(args, input)).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
});

test('the program that failed is named', () => {
  const { stdout, status } = cli([], 'ValueError: No available memory for the cache blocks.\n');
  expect(status).toBe(0);
  expect(stdout).toMatch(/Program vLLM[^]*--gpu-memory-utilization/);
});

test('an unknown error that speaks of memory is shown, and not refused', () => {
  const { stdout, status } = cli([], 'RuntimeError: memory is in a state that nobody foresaw\n');
  expect(status).toBe(0);
  expect(stdout).toMatch(/\(unknown\)[^]*1: RuntimeError/);
});
