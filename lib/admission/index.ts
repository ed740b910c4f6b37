export type { Lease, WaitReason, WaitStatus } from '../contract/lease';
export { readHistory } from './history/history-file';
export type { WaitOptions } from './options';
export { waitForGpu } from './wait-for-gpu';
