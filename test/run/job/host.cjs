// An orchestrator. It runs the job in its first argument, and prints each event and then the result.
const { existsSync, readFileSync } = require('node:fs');
const { runJob } = require('watchgpu');

const { onSignal, confirmFrom, ...options } = JSON.parse(process.argv[2]);
const print = (value) => console.log(JSON.stringify(value));
if (onSignal === 'exit') process.once('SIGTERM', () => process.exit(7));
if (onSignal?.includes('listen')) process.once('SIGTERM', () => {});
if (onSignal?.includes('signal-exit')) require('signal-exit').onExit(() => {});
if (confirmFrom) {
  options.resume.confirm = ({ epochsCompleted }) =>
    existsSync(confirmFrom) && readFileSync(confirmFrom, 'utf8').endsWith(`:${epochsCompleted}}`);
}

runJob({ stdout: process.stderr, onEvent: (event) => event.type === 'sample' || print(event), ...options }).then(
  (result) => print({ type: 'result', ...result }),
  (error) => print({ type: 'result', error }),
);
