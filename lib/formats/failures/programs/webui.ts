// AUTOMATIC1111's, and its forks.
import type { Program } from './program';

export const webui: Program = {
  name: 'Stable Diffusion web UI',
  sign: /stable-diffusion-webui|webui_forge|[\\/]modules[\\/](?:call_queue|txt2img|img2img|sd_\w{1,40})\.py|\*\*\* Error completing request/,
  starting: /Stable diffusion model failed to load/,
  settings: [
    {
      id: 'offload-weights',
      text: 'Start it with --medvram or --lowvram, which offload weights to RAM. In Forge, lower GPU Weights.',
      helps: ['load', 'work', 'crowded'],
    },
    { id: 'smaller-inputs', text: "Lower the resolution, Hires. fix's scale or the batch size.", helps: ['work'] },
    { id: 'efficient-attention', text: 'Pass --xformers or --opt-sdp-attention.', helps: ['work'] },
    {
      id: 'smaller-weights',
      text: 'Keep the weights in half precision: leave out --no-half, and use an fp16 or fp8 checkpoint.',
      helps: ['load', 'work', 'host'],
    },
  ],
};
