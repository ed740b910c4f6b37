import type { Program } from './program';

export const comfyui: Program = {
  name: 'ComfyUI',
  sign: /ComfyUI (?:Error|version|startup)|Comfy[uU][iI][\w.-]{0,40}[\\/](?:custom_nodes|execution\.py|nodes\.py)|[\\/]comfy(?:_extras)?[\\/](?!(?:[Ll]ib|bin|\.?venv)[\\/])|Got an OOM, unloading|Prompt executed in|Error occurred when executing|Exception during processing|^got prompt$|^Requested to load |regular VAE (?:de|en)coding|means you ran out of memory on your GPU/,
  starting: /in (?:load_models_gpu|model_load|partially_load|load_checkpoint\w{0,20}|load_diffusion_model\w{0,20})\b/,
  formats: [
    { id: 'comfyui-tiles', kind: 'retry', sign: /Ran out of memory when regular .{0,20}coding, retrying with tiled/ },
    {
      id: 'comfyui-slices',
      kind: 'retry',
      sign: /out of memory error, (?:emptying cache|increasing steps) and trying/,
    },
    {
      id: 'comfyui',
      kind: 'device',
      sign: 'Got an OOM, unloading|means you ran out of memory on your GPU',
    },
  ],
  settings: [
    {
      id: 'tile-decoding',
      text: 'If it is the VAE that fails, use the VAE Decode (Tiled) node, with smaller tiles.',
      helps: ['work'],
      spelt: /VAE|vae/,
    },
    {
      id: 'smaller-inputs',
      text: "Lower the resolution, the number of frames or the latent's batch_size.",
      helps: ['work'],
    },
    {
      id: 'offload-weights',
      text: 'Start ComfyUI with --lowvram or --novram, which offload weights to RAM, or keep some GiB free with --reserve-vram.',
      helps: ['load', 'work', 'crowded'],
    },
    {
      id: 'smaller-weights',
      text: 'Use an fp8 or a quantized GGUF version of the model and its text encoder.',
      helps: ['load', 'work', 'host'],
    },
    {
      id: 'unload-models',
      text: 'Pass --disable-smart-memory, so that no model stays on the GPU after its node has run.',
      helps: ['load', 'work'],
    },
    {
      id: 'load-less-at-once',
      text: 'Pass --cache-none, so that models and results are not kept in RAM, and --disable-pinned-memory.',
      helps: ['host'],
    },
  ],
};
