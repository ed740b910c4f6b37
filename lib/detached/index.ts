export { attachJob, type AttachedJob } from './attach';
export type { JobEnding } from './ending';
export type { AttachOptions, DetachOptions } from './options';
export { startDetached } from './start';
