// Answers as the dry run's Python would, from the stored trace: answerer.cjs [--batch-size N | fail | idle]
const { writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { runs } = require('../estimate/fixtures/dry-run-v1.json');

const [word, value = '16'] = process.argv.slice(2);
const { folder } = JSON.parse(process.env.WATCHGPU_DRY_RUN);
const { batchSize, ...run } = runs.find((each) => each.batchSize === Number(value)) ?? {};
if (word === 'idle') {
  writeFileSync(join(folder, 'progress.json'), '{"stage":"building"}');
} else if (word === 'fail' || batchSize === undefined) {
  console.log('10%\r\u001b[1m20%\u001b[0m\nFileNotFoundError: data/train.bin');
  process.exitCode = 3;
} else {
  writeFileSync(join(folder, 'answer.json'), JSON.stringify({ run, batchSizes: [batchSize] }));
}
