// Variables that keep a dry run off the GPUs, the trackers and the network, and its caches in the scratch folder.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const SWITCHES = {
  CUDA_VISIBLE_DEVICES: '',
  ROCR_VISIBLE_DEVICES: '',
  PYTHONDONTWRITEBYTECODE: '1',

  WANDB_MODE: 'disabled',
  WANDB_ERROR_REPORTING: 'false',
  MLFLOW_ALLOW_FILE_STORE: 'true',
  MLFLOW_DISABLE_TELEMETRY: 'true',
  // These name what exists only on the user's server.
  MLFLOW_RUN_ID: undefined,
  MLFLOW_EXPERIMENT_ID: undefined,
  COMET_MODE: 'DISABLED',
  COMET_START_ONLINE: '0',
  COMET_AUTO_LOG_DISABLE: '1',
  CLEARML_OFFLINE_MODE: '1',
  NEPTUNE_MODE: 'offline',
  SWANLAB_MODE: 'disabled',
  DVCLIVE_TEST: '1',

  HF_HUB_OFFLINE: '1',
  HF_DATASETS_OFFLINE: '1',
  HF_HUB_DISABLE_TELEMETRY: '1',
  TRANSFORMERS_OFFLINE: '1',
  YOLO_OFFLINE: 'true',
  YOLO_AUTOINSTALL: 'false',
  NO_ALBUMENTATIONS_UPDATE: '1',
  DO_NOT_TRACK: '1',
};

/** Folders that native code or a compiler writes to, which the shadow does not see. */
const CACHES = [
  'TRITON_CACHE_DIR',
  'TORCHINDUCTOR_CACHE_DIR',
  'TORCH_EXTENSIONS_DIR',
  'NUMBA_CACHE_DIR',
  'CUDA_CACHE_PATH',
  'WANDB_DIR',
  'COMET_OFFLINE_DIRECTORY',
  'CLEARML_CACHE_DIR',
];

export function harmlessEnvironment(scratch: string): NodeJS.ProcessEnv {
  const temporary = join(scratch, 'tmp');
  const mlflowStore = pathToFileURL(join(scratch, 'mlruns')).href;
  return {
    ...SWITCHES,
    ...Object.fromEntries(['TMPDIR', 'TMP', 'TEMP', 'JOBLIB_TEMP_FOLDER', ...CACHES].map((name) => [name, temporary])),
    MLFLOW_TRACKING_URI: mlflowStore,
    MLFLOW_REGISTRY_URI: mlflowStore,
    WATCHGPU_SCRATCH: scratch,
  };
}
