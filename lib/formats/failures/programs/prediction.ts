// A script of the user's own that only runs a model. It is known by its traceback, where no other program is.
import type { Program } from './program';

export const prediction: Program = {
  name: 'a prediction script',
  sign: /\/(?:\w{0,40}(?:predict|infer)\w{0,20}|(?:run_)?(?:detect|demo|generate|chat|transcribe|translate|txt2img|img2img|eval)\w{0,20})\.py:|[:.]_?(?:predict|infer|generate|transcribe|chat)\w{0,20}$|\/transformers\/(?:generation|pipelines)\/|\/SentenceTransformer\.py:\S{0,30}encode$|\/(?:gradio|streamlit|fastapi|ldm_patched|invokeai)\/|:decorate_context$/,
  settings: [
    {
      id: 'no-grad',
      text: 'Predict under torch.inference_mode() or torch.no_grad(), and move results off the GPU as they come.',
      helps: ['work'],
    },
    {
      id: 'smaller-inputs',
      text: 'Give it less at once: a smaller batch size, a lower resolution or tiles, a shorter prompt, fewer new tokens or fewer beams.',
      helps: ['work', 'host'],
    },
    {
      id: 'smaller-weights',
      text: 'Load the weights in half precision (float16 or bfloat16), or quantized to 8 or 4 bits.',
      helps: ['load', 'work', 'host'],
    },
    {
      id: 'shard-model',
      text: "Spread the weights over several GPUs, or offload some to the host, as device_map='auto' does.",
      helps: ['load', 'work'],
    },
  ],
};
