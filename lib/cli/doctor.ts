import type { Command } from 'commander';
import type { GpuSample } from '../contract/sample';
import type { ViewLine } from '../report/device-view';
import { describeMemory, deviceTitle, printable } from '../report/text';
import { checkMachine, type Checkup } from '../telemetry/checkup';
import { EXIT_NO_DRIVER, print, printJson } from './output';

const BUILD_TOOLS =
  process.platform === 'win32' ? "Visual Studio's C++ tools and Python" : 'a C++ compiler, make and Python';

export function defineDoctor(program: Command): void {
  program
    .command('doctor')
    .description('check the addon, the driver and each GPU, and say what to do')
    .option('--json', 'print the findings as JSON')
    .addHelpText('after', '\nExample:\n  watchgpu doctor')
    .action(async (_flags, command: Command) => {
      const checkup = await checkMachine();
      if (command.optsWithGlobals<{ json?: boolean }>().json) printJson(checkup);
      else print(findings(checkup));
      if (checkup.gpus.every((gpu) => gpu.error !== null)) process.exitCode = EXIT_NO_DRIVER;
    });
}

const ok = (text: string): ViewLine => ({ text: `ok    ${printable(text)}` });
const note = (text: string): ViewLine => ({ text: `note  ${printable(text)}`, tone: 'yellow' });
const fail = (text: string): ViewLine => ({ text: `FAIL  ${printable(text)}`, tone: 'red' });

function findings({ node, platform, addonProblem, compileCommand, driverVersion, error, gpus }: Checkup): ViewLine[] {
  return [
    ok(`Node ${node} on ${platform}`),
    addonProblem === null
      ? ok('The addon is loaded')
      : note(`The addon did not load (${addonProblem}), so nvidia-smi is the source and short peaks are missed.`),
    ...(compileCommand === null ? [] : [note(`With ${BUILD_TOOLS}, this compiles it: ${compileCommand}`)]),
    error
      ? fail(`${error.message} (${error.code})`)
      : ok(`The driver answers${driverVersion ? `: version ${driverVersion}` : ''}`),
    ...gpus.flatMap(gpuFindings),
  ];
}

function gpuFindings(gpu: GpuSample): ViewLine[] {
  const title = deviceTitle(gpu);
  if (gpu.error) return [fail(`${title}: ${gpu.error.message} (${gpu.error.code})`)];
  if (gpu.usedBytes === null) return [note(`${title} does not report its memory, so nothing can be forecast for it.`)];
  const hidesSizes = gpu.processes.some((process) => process.usedBytes === null);
  return [
    ok(`${title}: ${describeMemory(gpu)}`),
    ...(hidesSizes
      ? [
          note(
            `${title} gives no memory for each process, as on Windows and WSL2. Creep is still found, but not whose it is.`,
          ),
        ]
      : []),
  ];
}
