// Each awkward program runs twice, bare and under `watchgpu run`, and nothing that can be seen of the two may differ.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inShell, WAIT_FOR_GO, WRAPPER } from './run-shell';
import { scratchFolder } from '../support/scratch';

/** `job` is a shell script. `line` starts it as `$RUN sh ../job`. Whatever they see, they write to files. */
interface Case {
  job: string;
  line?: string;
  /** What the bare run must show, so that two runs that both went wrong do not pass. */
  shows: object;
}

const noting = (signal: string) => `trap 'echo ${signal} >>signals; touch seen' ${signal}`;
const ALTERNATE = 'for i in $(seq 200); do echo out $i; echo err $i >&2; done';
const ALTERNATED = Array.from({ length: 200 }, (_, i) => `out ${i + 1}\nerr ${i + 1}\n`).join('');
const RETRYING = '$RUN_WITH_RETRIES sh ../job';

const CASES: Record<string, Case> = {
  'bytes that are no text, and no last newline': {
    job: String.raw`printf 'a\0\377\r\033[1m'; printf 'b\r' >&2; exit 42`,
    shows: { code: 42, stdout: 'a\0\xff\r\x1b[1m', stderr: 'b\r' },
  },
  'reopening /dev/stdout and /dev/stderr': {
    job: 'echo a >/dev/stdout; echo b >/dev/stderr; echo c | tee /dev/fd/2 >>/proc/self/fd/1',
    line: '{ $RUN sh ../job | cat >out; } 2>&1 | cat >err',
    shows: { files: { out: 'a\nc\n', err: 'b\nc\n' } },
  },
  'alternating lines into one file': {
    job: ALTERNATE,
    line: '$RUN sh ../job >log 2>&1',
    shows: { files: { log: ALTERNATED } },
  },
  'alternating lines into one pipe': {
    job: ALTERNATE,
    line: '$RUN sh ../job 2>&1 | cat',
    shows: { stdout: ALTERNATED },
  },
  'alternating lines into two files': {
    job: ALTERNATE,
    line: 'echo old >out; $RUN sh ../job >>out 2>err',
    shows: { files: { out: expect.stringMatching(/^old\n(?:out \d+\n){200}$/) } },
  },
  'a stdout that is closed early': {
    job: 'echo a; exec >&-; echo b >&2; echo saved >model',
    shows: { stdout: 'a\n', stderr: 'b\n', files: { model: 'saved\n' } },
  },
  'a child that prints after the job has ended': {
    job: '(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; echo late) & echo early',
    line: '$RUN sh ../job | cat',
    shows: { stdout: 'early\nlate\n' },
  },
  'a full disk': {
    job: 'echo x',
    line: '$RUN sh ../job >/dev/full 2>/dev/null',
    shows: { code: 1 },
  },
  'no descriptor but the standard ones': {
    job: 'for fd in 3 4 5 6 7 8 9 $(seq 11 40); do test -e /proc/$$/fd/$fd && echo $fd; done; echo listed',
    shows: { stdout: 'listed\n' },
  },
  'input from a pipe': {
    job: 'wc -l',
    line: `seq 100000 | ${RETRYING}`,
    shows: { stdout: '100000\n' },
  },
  'input that is meant for the next command': {
    job: 'read line; echo "job: $line"',
    line: `seq 3 | { ${RETRYING}; cat; }; seq 3 >in; { ${RETRYING}; cat; } <in`,
    shows: { stdout: 'job: 1\n2\n3\n'.repeat(2) },
  },
  'a death by signal': {
    job: 'echo run >>runs; kill -s KILL $$',
    line: `${RETRYING} 2>/dev/null`,
    shows: { code: 137, files: { runs: 'run\n' } },
  },
  'SIGTERM, which it handles': {
    job: `trap 'echo saved >model; exit 3' TERM; ${WAIT_FOR_GO}`,
    line: '$RUN sh ../job 2>/dev/null & await ready; kill -s TERM $!; wait $!',
    shows: { code: 3, files: { model: 'saved\n' } },
  },
  ...Object.fromEntries(
    ['USR1', 'USR2', 'ALRM'].map((signal) => [
      `SIG${signal}, which it handles and its worker does not`,
      {
        job: `(await go; echo alive >worker) & ${noting(signal)}; ${WAIT_FOR_GO}; wait`,
        line: `$RUN sh ../job & await ready; kill -s ${signal} $!; await seen; touch go; wait $!`,
        shows: { code: 0, stdout: 'finished\n', files: { signals: `${signal}\n`, worker: 'alive\n' } },
      },
    ]),
  ),
  'SIGUSR1, which it does not handle': {
    job: WAIT_FOR_GO,
    line: '$RUN sh ../job & await ready; kill -s USR1 $!; wait $! 2>/dev/null',
    shows: { code: 138, stdout: '' },
  },
  'a hang-up under nohup': {
    // Signals are handled in their order, so the second shows that the first has had its effect.
    job: `${noting('USR1')}; ${WAIT_FOR_GO}`,
    line: 'nohup $RUN sh ../job & await ready; kill -s HUP $!; kill -s USR1 $!; await seen; touch go; wait $!',
    shows: { code: 0, stdout: 'finished\n' },
  },
};

async function observe({ job, line = '$RUN sh ../job' }: Case, isWrapped: boolean) {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'job'), job);
  const env = isWrapped ? { RUN: `${WRAPPER} --`, RUN_WITH_RETRIES: `${WRAPPER} --retries 2 --` } : {};
  const { cwd, ended } = inShell(line, { folder, env });
  const seen = await ended;
  const files = readdirSync(cwd).map((name) => [name, readFileSync(join(cwd, name), 'latin1')]);
  return { ...seen, files: Object.fromEntries(files) };
}

test.concurrent.each(Object.entries(CASES))('%s', async (_, awkward) => {
  const bare = await observe(awkward, false);
  expect(bare).toMatchObject(awkward.shows);
  expect(await observe(awkward, true)).toEqual(bare);
});
