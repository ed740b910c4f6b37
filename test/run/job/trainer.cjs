// Plays a trainer on the fake NVML library. TRAINER holds its part as JSON, and its flags are a trainer's.
const { appendFileSync, existsSync, readFileSync, writeFileSync } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { writeScript } = require('../../fake-nvml/script.cjs');

const MiB = 2 ** 20;
const part = JSON.parse(process.env.TRAINER);
const { devices = [{ used: 0 }], epochs = 1, epochMs = 0, usedMiB = 3000, creepMiB = 0, checkpoint } = part;

function flag(name) {
  const words = process.argv.flatMap((word) => word.split('='));
  return words.includes(name) ? Number(words[words.lastIndexOf(name) + 1]) : undefined;
}

const device = flag('--device') ?? (parseInt(process.env.CUDA_VISIBLE_DEVICES) || 0);

function hold(bytes) {
  if (!process.env.FAKE_NVML_SCRIPT || part.leavesScript) return;
  writeScript({
    devices: devices.map((fields, i) => ({ ...fields, used: fields.used + (i === device ? bytes : 0) })),
    processes: bytes > 0 ? [{ device, pid: process.pid, used: bytes }] : [],
  });
}

function die(log, code = 1) {
  process.stderr.write(log);
  if (typeof code === 'string') process.kill(process.pid, code);
  process.exitCode = code;
}

/** `unless` lists what would save it. */
function fails({ batch, workers, env, gpu, file } = {}) {
  const isSaved =
    (flag('--batch-size') ?? flag('--batch') ?? flag('batch') ?? flag('--per_device_train_batch_size')) <= batch ||
    flag('--workers') <= workers ||
    (env && process.env[env[0]] === env[1]) ||
    device === gpu ||
    (file && existsSync(file));
  return !isSaved;
}

async function train() {
  if (part.readsInput) readFileSync(0);
  if (part.banner) console.log(part.banner);
  const failure = part.failures?.find(({ unless }) => fails(unless));
  if (failure && !failure.inEpoch) return die(failure.log, failure.code);
  // A checkpoint that was cut off in mid-write does not parse.
  const first = process.argv.includes('--resume') ? JSON.parse(readFileSync(checkpoint, 'utf8')).epochs : 0;
  let bytes = usedMiB * MiB;
  hold(bytes);
  await sleep(epochMs);
  for (let epoch = first; epoch < epochs; epoch++) {
    if (!part.hasNoBar) console.log(`Epoch ${epoch + 1}/${epochs} : |----------| 0.00% [0/5 00:00<?]`);
    if (epoch === failure?.inEpoch) return die(failure.log, failure.code);
    for (let step = 0; step < 5; step++) {
      await sleep(epochMs / 5);
      bytes += (creepMiB / 5) * MiB;
      if (bytes > 16_000 * MiB) return die(part.oom);
      hold(bytes);
    }
    await sleep(epochMs / 5);
    console.log(`${epoch}         0.500000    0.400000    00:01`);
    if (!checkpoint || (epoch + 1) % (part.savesEvery ?? 1) !== 0) continue;
    writeFileSync(checkpoint, '{"epochs":');
    await sleep(epochMs / 5);
    appendFileSync(checkpoint, `${epoch + 1}}`);
    appendFileSync(`${checkpoint}.log`, `${epoch}\n`);
    if (part.hasNoBar) await sleep(epochMs);
  }
}

process.on('SIGTERM', () => process.exit(143)).on('exit', () => hold(0));
train();
