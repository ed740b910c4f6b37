import { comfyui } from './comfyui';
import { diffusers } from './diffusers';
import { llamaCpp } from './llama-cpp';
import { lmdeploy } from './lmdeploy';
import { ollama } from './ollama';
import { onnxruntime } from './onnxruntime';
import type { Program } from './program';
import { sglang } from './sglang';
import { tensorrt } from './tensorrt';
import { tensorrtLlm } from './tensorrt-llm';
import { tgi } from './tgi';
import { vllm } from './vllm';
import { webui } from './webui';

/** A program comes before the libraries that it calls, since a traceback shows both. */
export const PROGRAMS: readonly Program[] = [
  ollama,
  comfyui,
  webui,
  sglang,
  tgi,
  lmdeploy,
  vllm,
  tensorrtLlm,
  tensorrt,
  onnxruntime,
  llamaCpp,
  diffusers,
];
