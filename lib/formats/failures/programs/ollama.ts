import { remedyOf, type Program, type Setting } from './program';

const LAYERS: Setting = {
  id: 'fewer-gpu-layers',
  text: 'Put fewer layers on the GPU: lower num_gpu, or unset it so that Ollama chooses how much to offload.',
  helps: ['load', 'work'],
  spelt: /num_gpu/,
};

export const ollama: Program = {
  name: 'Ollama',
  sign: /(?<![\w-])ollama(?:[\\/.[]| (?:run|serve))|\bOLLAMA_[A-Z]|llama runner|model runner has unexpectedly|source=\w{1,20}\.go:\d|^\[GIN\] /,
  embeds: 'llama.cpp',
  starting: /error loading llama server|llama runner process has terminated|Load failed/,
  words: /quires more|for system"|r started in/,
  formats: [
    {
      id: 'ollama-eviction',
      kind: 'harmless',
      sign: 'requires more (?:gpu|system) memory than is currently available, evicting',
    },
    {
      id: 'ollama-host',
      kind: 'host',
      phase: 'load',
      sign: String.raw`requires more system memory (?:\({requested}\) than is available \({free}|than is currently available)`,
      says: "The part of the model and its context that does not fit the GPU needs more of the host's RAM than is free.",
      isCertain: true,
    },
    {
      id: 'ollama-host-warning',
      kind: 'host',
      phase: 'load',
      sign: 'model request too large for system"? requested="?{requested}',
      details: ['^"? available="?{free}'],
    },
    {
      id: 'ollama-weights',
      kind: 'too-large',
      phase: 'load',
      sign: 'model requires {requested} but only {free} are available',
      says: 'The model is larger than the GPU memory that Ollama found free.',
    },
    {
      id: 'ollama-layout',
      kind: 'too-large',
      phase: 'load',
      sign: 'memory layout cannot be allocated',
      isSecondary: true,
      says: 'Ollama found no way to place the model and its context in the memory that was free.',
      remedies: [remedyOf(LAYERS)],
    },
    { id: 'ollama-backoff', kind: 'retry', sign: /model layout did not fit, applying backoff/ },
    { id: 'ollama-ready', kind: 'success', sign: /runner started in \d/ },
    {
      id: 'ollama-runner',
      kind: 'unclear',
      sign: /may be due to resource limitations/,
      isSecondary: true,
      says: "Ollama's runner stopped, for want of memory or for another reason. Collect the server's log, which says which.",
    },
  ],
  settings: [
    {
      id: 'shorter-context',
      text: 'Lower the context length: num_ctx, or OLLAMA_CONTEXT_LENGTH for the server.',
      helps: ['load', 'work', 'host'],
    },
    {
      id: 'fewer-sequences',
      text: 'Set OLLAMA_NUM_PARALLEL=1 and OLLAMA_MAX_LOADED_MODELS=1: each parallel request has a context of its own.',
      helps: ['load', 'work', 'host'],
    },
    LAYERS,
    {
      id: 'gpu-share',
      text: 'Keep some of each GPU free with OLLAMA_GPU_OVERHEAD, in bytes.',
      helps: ['load', 'work', 'crowded'],
    },
    {
      id: 'smaller-cache',
      text: 'Halve the KV cache with OLLAMA_FLASH_ATTENTION=1 and OLLAMA_KV_CACHE_TYPE=q8_0.',
      helps: ['load', 'work', 'host'],
    },
    {
      id: 'smaller-weights',
      text: 'Pull a smaller model, or a smaller quantization of this one.',
      helps: ['load', 'work', 'host'],
    },
  ],
};
