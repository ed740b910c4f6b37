// Made-up lines in the formats that each trainer's source prints. A step takes STEP_SECONDS.
export const STEP_SECONDS = 2;

const pad = (value: number) => String(Math.floor(value)).padStart(2, '0');
const gibibytes = (mebibytes: number) => (mebibytes / 1024).toFixed(2);

export function bar(step: number, total: number, label = '') {
  const seconds = STEP_SECONDS * step;
  const clock = `${seconds >= 3600 ? `${Math.floor(seconds / 3600)}:` : ''}${pad((seconds / 60) % 60)}:${pad(seconds % 60)}`;
  return `\r${label}${String(Math.round((100 * step) / total)).padStart(3)}%|█▏   | ${step}/${total} [${clock}<10:00,  2.00s/it]`;
}

export const loss = (epoch: number, more = '') => `\r{'loss': '1.2', 'grad_norm': '0.7', ${more}'epoch': '${epoch}'}\n`;

type Print = (step: number, total: number, mebibytes: number) => string;

/** What each prints after a step, counted from 1, of a run of one epoch. */
export const TRAINERS = {
  axolotl: (step, total, mebibytes) =>
    bar(step, total) +
    loss(
      step / total,
      `'memory/max_active (GiB)': '1.5', 'memory/max_allocated (GiB)': '${gibibytes(mebibytes)}', 'memory/device_reserved (GiB)': '15.5', `,
    ),
  'ms-swift': (step, total, mebibytes) =>
    `{"loss": 0.2, "epoch": ${step / total}, "global_step/max_steps": "${step}/${total}", "elapsed_time": "${Math.floor((STEP_SECONDS * step) / 60)}m ${(STEP_SECONDS * step) % 60}s", "remaining_time": "35m 36s", "memory(GiB)": ${gibibytes(mebibytes)}, "train_speed(iter/s)": 0.5}\n`,
  torchtitan(step, total, mebibytes) {
    const time = new Date(Date.UTC(2025, 0, 1, 0, 0, STEP_SECONDS * step)).toISOString().slice(0, 19).replace('T', ' ');
    const prefix = `[rank0]:[titan] ${time},000 - root - INFO - `;
    const banner = `${prefix}Trainer is initialized with local batch size 8, total steps ${total} (warmup 2)\n`;
    return `${step <= 10 ? banner : ''}${prefix}\x1b[31mstep: ${step}  \x1b[32mloss:  7.1234  \x1b[36mmemory: ${gibibytes(mebibytes).padStart(5)}GiB(${(mebibytes / 160).toFixed(2)}%)  tps: 6,697\x1b[39m\n`;
  },
  swin: (step, total, mebibytes) =>
    `Train: [0/1][${step - 1}/${total}]\teta 0:00:03 lr 0.000100\ttime 2.0000 (2.0000)\tloss 0.8925 (0.8925)\tmem ${Math.round(mebibytes)}MB\n`,
  detr: (step, total, mebibytes) =>
    `Epoch: [0]  [${String(step - 1).padStart(4)}/${total}]  eta: 0:00:03  loss: 9.1 (9.2)  time: 2.0000  data: 0.0100  max mem: ${Math.round(mebibytes)}\n`,
} satisfies Record<string, Print>;

/** Every tenth step of a run, up to `until`. */
export function logOf(print: Print, total: number, until: number, mebibytes: (step: number) => number) {
  return Array.from({ length: until / 10 }, (_, i) => print(10 * (i + 1), total, mebibytes(10 * (i + 1)))).join('');
}
