import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadJob, type LoadOptions } from '../../lib/launch';
import { scratchFolder } from '../support/scratch';

/** An object is saved as JSON. */
export type Files = Record<string, string | object>;

/** Made up, and small enough to be built at once. */
export const TINY_LLAMA = {
  model_type: 'llama',
  hidden_size: 64,
  intermediate_size: 128,
  num_hidden_layers: 4,
  num_attention_heads: 4,
  vocab_size: 100,
  dtype: 'bfloat16',
};

export function folderWith(files: Files): string {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const isPlain = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(join(folder, name), isPlain ? content : JSON.stringify(content));
  }
  return folder;
}

/** Loads a file or a command's words among these files and a model `tiny`, offline and with a cache of its own. */
export function loadIn(files: Files, from: string | string[], options: LoadOptions = {}) {
  const cwd = folderWith({ 'tiny/config.json': TINY_LLAMA, ...files });
  const source = typeof from === 'string' ? from : { command: from[0], args: from.slice(1) };
  return loadJob(source, { cwd, env: { HF_HUB_OFFLINE: '1', HF_HOME: join(cwd, 'hf') }, ...options });
}
