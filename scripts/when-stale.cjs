// @ts-check
const { createHash } = require('node:crypto');
const { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } = require('node:fs');
const path = require('node:path');

const STAMPS = '.build/stamps';

/** @type {(place: string) => string[]} */
function filesIn(place) {
  if (!existsSync(place)) return [];
  return statSync(place).isDirectory()
    ? readdirSync(place).flatMap((name) => filesIn(path.join(place, name)))
    : [place];
}

/** @type {(files: string[]) => string} */
function digestOf(files) {
  const hash = createHash('sha256');
  for (const file of files.toSorted()) hash.update(`${file}\0`).update(readFileSync(file));
  return hash.digest('hex');
}

/**
 * Removes the outputs and builds them again, unless they and the inputs are as the last build left them.
 * @param {{ name: string, inputs: string[], outputs: () => string[], build: () => Promise<unknown> }} target
 * @returns {Promise<void>}
 */
async function whenStale({ name, inputs, outputs, build }) {
  const stamp = path.join(STAMPS, name);
  // Taken first, so that an edit made during the build counts as a change.
  const inputDigest = digestOf(inputs.flatMap(filesIn));
  /** @type {() => string} */
  const state = () => `${inputDigest} ${digestOf(outputs())}`;
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === state()) return;

  for (const file of outputs()) rmSync(file);
  await build();
  mkdirSync(STAMPS, { recursive: true });
  writeFileSync(stamp, state());
}

module.exports = { filesIn, whenStale };
