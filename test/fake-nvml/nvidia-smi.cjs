// Answers nvidia-smi's CSV queries from the fake library's script. A rule's prefix is `smi`, or a field to reject.
const { appendFileSync, readFileSync } = require('node:fs');

const args = process.argv.slice(2);
const [query, fields] = [args[0].split('=')[0], args[0].split('=')[1].split(',')];
if (process.env.FAKE_NVML_CALLS) appendFileSync(process.env.FAKE_NVML_CALLS, `${query} ${process.pid}\n`);

function entries(kind) {
  const lines = readFileSync(process.env.FAKE_NVML_SCRIPT, 'utf8')
    .split('\n')
    .map((line) => line.split('\t'));
  return lines
    .filter(([first]) => first === kind)
    .map(([, ...pairs]) => Object.fromEntries(pairs.map((pair) => pair.split('='))));
}

function exit(code, message) {
  console.log(message);
  process.exit(code);
}

const mebibytes = (bytes) => Math.round(bytes / 2 ** 20);
const gauge = (value) => (value < 0 ? '[N/A]' : value);

const gpuRow = (device, index) => ({
  index,
  uuid: device.uuid,
  name: device.name,
  'memory.total': mebibytes(device.total),
  'memory.used': device.error ? '[GPU is lost]' : mebibytes(device.used),
  'memory.free': mebibytes(device.total - device.reserved - device.used),
  'mig.mode.current': entries('device').some(({ parent }) => parent === `${index}`) ? 'Enabled' : '[N/A]',
  'utilization.gpu': gauge(device.utilization),
  'temperature.gpu': gauge(device.temperature),
  'power.draw': gauge((device.power / 1000).toFixed(2)),
  'clocks_throttle_reasons.active': `0x${Number(device.throttle).toString(16).padStart(16, '0')}`,
});

const processRow = ({ device = 0, pid, used, name }) => ({
  gpu_uuid: entries('device')[device].uuid,
  pid,
  used_memory: used ? mebibytes(used) : '[N/A]',
  process_name: name ?? '[Not Found]',
});

function answer() {
  for (const rule of entries('rule')) {
    if (fields.includes(rule.prefix)) exit(2, `Field "${rule.prefix}" is not a valid field to query.`);
    if (rule.prefix === 'smi' && rule.error) exit(Number(rule.error), 'Failed to initialize NVML');
    if (rule.prefix === 'smi' && rule.hang) return;
  }
  const gpus = entries('device').filter(({ parent }) => parent === undefined);
  const rows = query === '--query-gpu' ? gpus.map(gpuRow) : entries('process').map(processRow);
  for (const row of rows) console.log(fields.map((field) => row[field]).join(', '));
}

answer();
if (args.includes('-lms')) setInterval(answer, Number(args[args.indexOf('-lms') + 1]));
