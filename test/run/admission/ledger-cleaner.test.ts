// A cleaner of temporary files may remove the folder between any two calls.
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseEntry } from '../../../lib/admission/entry';
import { FolderLedger } from '../../../lib/admission/ledger';
import { scratchFolder } from '../../support/scratch';

const promises = jest.requireActual('node:fs/promises');
const FIXTURE = readFileSync(join(__dirname, 'fixtures/ledger-v1.jsonl'), 'utf8');
const ENTRIES = FIXTURE.trim().split('\n').map(parseEntry);

let folder, ledger;

beforeEach(() => {
  folder = join(scratchFolder(), 'ledger');
  ledger = new FolderLedger(folder, true);
});
afterEach(() => jest.restoreAllMocks());

function cleanBefore(call, times = 1) {
  const real = promises[call];
  return jest.spyOn(promises, call).mockImplementation((...args) => {
    if (times-- > 0) rmSync(folder, { recursive: true });
    return real(...args);
  });
}

test.each(['lstat', 'open', 'rename'])('a page is written though the folder goes just before %s', async (call) => {
  const spy = cleanBefore(call);
  await ledger.write(ENTRIES);
  expect(spy).toHaveBeenCalledTimes(2);
  expect(readdirSync(folder).map((name) => readFileSync(join(folder, name), 'utf8'))).toEqual([FIXTURE]);
});

test.each(['lstat', 'readdir'])('the folder is read though it goes just before %s', async (call) => {
  const spy = cleanBefore(call);
  expect(await ledger.read()).toEqual([]);
  expect(spy).toHaveBeenCalledTimes(2);
  expect(existsSync(folder)).toBe(true);
});

test('a folder that never stays is an error', async () => {
  cleanBefore('rename', Infinity);
  await expect(ledger.write(ENTRIES)).rejects.toMatchObject({ code: 'ENOENT' });
});
