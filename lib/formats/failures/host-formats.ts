// What is printed when the host runs out of memory, and when a job dies of something else.
import type { MessageFormat } from './format';

/** The shell's word for SIGKILL in the languages that it is often seen in. */
export const KILLED = 'Killed|Getötet|Processus arrêté|Ucciso|Убито|已杀死|已砍掉|強制終了|죽었음';

/** What R says before the size, by its translations. The other three put the size first. */
const R_VECTOR = [
  'cannot allocate vector of size',
  'kann Vektor der Größe',
  'ubicar un vector de tamaño',
  'allouer un vecteur de taille',
  'allocare un vettore di dimensione',
  'alocar vetor de tamanho',
  'przydzielić wektora o rozmiarze',
  'разместить вектор размером',
  '无法分配大小为',
  '無法配置大小為',
].join('|');
const R_SIZE_FIRST = 'のベクトルを割り当てることができません|벡터를 할당할 수 없습니다|boyutunda vektör ayrılamıyor';
const REFUSAL = String.raw`(?:failed to|unable to|can ?not|can't|could ?n[o']t|error) allocat(?:e|ing)\b`;

const SHARED: MessageFormat[] = [
  {
    id: 'worker-bus-error',
    kind: 'shared',
    sign: String.raw`killed by signal: Bus error|bus error encountered in \w{0,10} worker|insufficient shared memory \(shm|workers are out of shared memory`,
  },
  {
    id: 'torch-shm-file',
    kind: 'shared',
    sign: String.raw`unable to (?:write to file|allocate shared memory\(shm\) for file|resize file) </torch_`,
  },
  {
    id: 'nccl-shm',
    kind: 'shared',
    sign: 'Error while creating shared memory segment|failed to extend /dev/shm|NCCL WARN Call to posix_fallocate failed',
  },
  {
    id: 'bus-error',
    kind: 'bus-error',
    sign: /Bus error(?: {1,40}\(core dumped\)|$)|SIGBUS|(?:exit|return) ?code {0,3}[:=] -7\b/,
  },
];

const HOST: MessageFormat[] = [
  {
    id: 'kernel',
    kind: 'host',
    sign: 'out of memory: Kill(?:ed)? process|cgroup out of memory|invoked oom-killer|oom-kill:constraint|killed by the OOM killer',
  },
  {
    id: 'slurm',
    kind: 'host',
    sign: String.raw`oom[-_]kill event|Exceeded (?:job|step) memory limit|exceeded memory limit \(\d`,
  },
  { id: 'slurm-state', kind: 'host', sign: /(?<!\w)OUT_OF_ME(?:MORY\b|\+)|task \d{1,6}: Out Of Memory/ },
  { id: 'kubernetes', kind: 'host', sign: 'OOMKilled(?!"?:false)|node was low on resource: memory' },
  { id: 'ray', kind: 'host', sign: 'node running low on memory|RayOutOfMemoryError|killed due to memory pressure' },
  {
    id: 'pytorch-cpu',
    kind: 'host',
    sign: "DefaultCPUAllocator: (?:can't allocate|not enough) memory(?:: you tried to allocate {requested})?",
  },
  {
    id: 'pytorch-cpu-old',
    kind: 'host',
    sign: String.raw`Torch: not enough memory|posix_memalign\(.{0,60}\) == 0\. 12 vs`,
  },
  { id: 'opencv', kind: 'host', sign: String.raw`Insufficient memory\) Failed to allocate {requested}` },
  { id: 'windows-commit', kind: 'host', sign: '(?:WinError|os error|error code: <) 1455|paging file is too small' },
  {
    id: 'r',
    kind: 'host',
    sign: String.raw`(?:${R_VECTOR}) (?<requested>[\d.,]{1,20} [KMG][bo])|${R_SIZE_FIRST}|vector memory (?:exhausted|limit of)`,
  },
  { id: 'numpy', kind: 'host', sign: 'Unable to allocate (?:{requested} for (?:an )?)?array' },
  { id: 'paddle-cpu', kind: 'host', sign: 'Fail to alloc memory of {#requested} size' },
  { id: 'mmap', kind: 'host', sign: 'unable to mmap {requested} from file .{0,400}?Cannot allocate memory' },
  { id: 'errno', kind: 'host', sign: String.raw`\[Errno 12\]|: Cannot allocate memory(?! in static)` },
  { id: 'python', kind: 'host', sign: /(?<![\w.]|except |raise )MemoryError(?::|$| {2})|_ArrayMemoryError/ },
  { id: 'c++', kind: 'host', sign: 'std::bad_alloc(?!.{0,40}(?:cuda|out_of_memory))' },
  { id: 'heap', kind: 'host', sign: 'JavaScript heap out of memory|OutOfMemoryError: Java heap' },
  { id: 'vulkan-host', kind: 'host', sign: 'ErrorOutOfHostMemory|VK_ERROR_OUT_OF_HOST_MEMORY' },
  { id: 'colab', kind: 'host', sign: 'crashed after using all available RAM' },
  { id: 'worker-killed', kind: 'killed', sign: 'killed by signal: Killed' },
  {
    id: 'ray-worker',
    kind: 'killed',
    sign: 'killed by SIGKILL by OOM killer|may have exceeded K8s pod memory limits',
  },
  {
    id: 'shell-killed',
    kind: 'killed',
    sign: new RegExp(
      String.raw`(?:${KILLED})(?:: 9)?[*\x60]{0,3}$|\d\]?\+? {1,8}(?:${KILLED}|killed) {2}|: {1,8}\d{1,10} (?:${KILLED}) |zsh: killed|signal: killed`,
    ),
  },
  {
    id: 'exit-137',
    kind: 'killed',
    sign: /(?:exit|return|err(?:or)?)(?:ed with)?[ _]?(?:code|status)\W{1,5}(?:137|(?<=-)9)\b|(?:with|by) (?:signal |<Signals\.)SIGKILL|signal 9 \((?:SIGKILL|Killed)|(?:killed|terminated) (?:by|with) signal:? 9\b/i,
  },
];

const OTHER: MessageFormat[] = [
  {
    id: 'mention',
    kind: 'mention',
    // Not the code that handles it, which tracebacks quote.
    sign: /(?=out[ -]of[ -]memory|OutOfMemoryError|ResourceExhaustedError)(?<!["'](?:CUDA )?|except [\w.(]{0,20})/i,
  },
  {
    // Wording that no entry knows must not pass for an error of another kind.
    id: 'refusal',
    kind: 'mention',
    sign: new RegExp(
      String.raw`${REFUSAL}.{0,60}?(?:memory(?! in static)|buffer|bytes|\d ?[KMG]i?B)|(?:not enough|insufficient) (?:\w{1,10} ){0,2}(?:memory|V?RAM)\b|memory allocation (?:of \d{1,20} bytes )?fail`,
      'i',
    ),
  },
  {
    id: 'library-start',
    kind: 'ambiguous',
    sign: /CU(?:DNN|BLAS|SOLVER)_STATUS_(?:NOT_INITIALIZED|INTERNAL_ERROR|EXECUTION_FAILED)|find a valid cuDNN algorithm|unable to find an engine|Failed to get convolution algorithm|CL_OUT_OF_RESOURCES|unhandled cuda error/,
  },
  { id: 'stopped', kind: 'stopped', sign: /DUE TO (?:TIME LIMIT|PREEMPTION)|^KeyboardInterrupt$/ },
  {
    id: 'diverged',
    kind: 'error',
    sign: /\bloss (?:is|was|became|went) (?:nan|-?inf|not finite)|\b(?:nan|non-finite) (?:in (?:the )?)?loss\b(?! ?[:=] ?\d)|(?:loss|training|model) (?:has )?diverged/i,
  },
  {
    id: 'lost-peer',
    kind: 'aftermath',
    sign: /ChildFailedError|CalledProcessError|ProcessRaisedException|DistBackendError|BrokenPipeError|EOFError|NCCL (?:[eE]rror|communicator|WARN)|Connection (?:reset|closed|refused)|collective operation timeout|exited unexpectedly|SignalException/,
  },
  {
    id: 'exception',
    kind: 'error',
    sign: /(?=[a-zA-Z](?:Error|Exception)(?:: | \(see |:?$)|\b(?:Error|Exception): )(?<!except [\w.]{0,60})|Assertion .{1,200} failed|Check failed: |GGML_ASSERT|Segmentation fault|CUDA error/,
  },
  {
    id: 'trouble',
    kind: 'aftermath',
    sign: /Traceback \(most recent|core dumped|terminate called|\b(?:ERROR|FATAL)\b|\berror: |\bCANCELLED\b|^(?:Terminated|Aborted)$|[eE]xit(?:ed with)? ?[cC]ode\W{1,20}[1-9]/,
  },
];

export const HOST_FORMATS: readonly MessageFormat[] = [...SHARED, ...HOST, ...OTHER];
