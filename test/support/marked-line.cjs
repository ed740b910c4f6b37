const { readFileSync } = require('node:fs');
const { join } = require('node:path');

const LEAKS = join(__dirname, '../torch/leaks');

/** The line of the leaking programs that ends with this comment, or undefined. */
function markedLine(comment) {
  for (const file of ['loops.py', 'tables.py', 'trainers.py', 'dies.py'].map((name) => join(LEAKS, name))) {
    const line =
      1 +
      readFileSync(file, 'utf8')
        .split('\n')
        .findIndex((text) => text.endsWith(`# ${comment}`));
    if (line > 0) return { file, line };
  }
}

module.exports = { LEAKS, markedLine };
