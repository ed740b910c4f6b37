// Its pipelines. Training scripts use its models too, so those are no sign.
import type { Program } from './program';

export const diffusers: Program = {
  name: 'diffusers',
  sign: /[\\/]diffusers[\\/](?:modular_)?pipelines[\\/]|[\\/]pipeline_\w{1,60}\.py.{0,30} in (?:\w{1,60}\.)?__call__|Loading pipeline components|^(?:-+> \d+ )?(?:\w{1,20} = )?pipe(?:line)?\.to\(/,
  settings: [
    {
      id: 'offload-weights',
      text: "Call pipe.enable_model_cpu_offload() in place of pipe.to('cuda'). enable_sequential_cpu_offload() saves more, and is slower.",
      helps: ['load', 'work', 'crowded'],
    },
    {
      id: 'smaller-weights',
      text: 'Load it in half precision (torch_dtype=torch.float16 or bfloat16), or quantize its largest parts.',
      helps: ['load', 'work', 'host'],
    },
    {
      id: 'tile-decoding',
      text: 'If it is the VAE that fails, call pipe.vae.enable_tiling() and pipe.vae.enable_slicing().',
      helps: ['work'],
      spelt: /\bvae\b|autoencoder/,
    },
    {
      id: 'smaller-inputs',
      text: 'Lower the resolution, the number of frames or the batch size (num_images_per_prompt).',
      helps: ['work'],
    },
    { id: 'shard-model', text: "Spread its parts over several GPUs with device_map='balanced'.", helps: ['load'] },
  ],
};
