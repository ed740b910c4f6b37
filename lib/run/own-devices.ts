// Where a command that picks its own GPUs will run.
import type { Environment } from '../contract/environment';
import type { DeviceChoice } from '../formats/device-choice';

export interface OwnDevices extends DeviceChoice {
  /** Where it runs instead, if the trainer is of an older version. */
  olderList: string | null;
}

const NUMBERS = /^\d[\d,]*$/;

/** `device` is a YOLO trainer's option, which outranks what a launcher has set. Null for a command that picks none. */
export function ownDevices(
  launcher: DeviceChoice | null,
  { device, trainer }: { device: string | null; trainer: string | undefined },
  env: Environment,
): OwnDevices | null {
  if (device === null) return launcher && { ...launcher, olderList: null };
  const choice = { by: `device ${device}`, olderList: null };
  // With -1, Ultralytics looks for an idle GPU by itself.
  if (!NUMBERS.test(device)) return { ...choice, list: null };
  const visible = launcher ? launcher.list : env.CUDA_VISIBLE_DEVICES;
  const list = trainer === 'ultralytics' && visible ? amongVisible(device, visible) : null;
  const isSame = list === null || sorted(list) === sorted(device);
  return isSame ? { ...choice, list: device } : { ...choice, list, olderList: device };
}

/**
 * Ultralytics used to overwrite CUDA_VISIBLE_DEVICES, as YOLOv5 does. Since July 2026 it counts within that list, and
 * takes numbers beyond it for the machine's.
 */
function amongVisible(device: string, visible: string): string | null {
  const entries = visible.split(',').map((entry) => entry.trim());
  const picked = device.split(',').flatMap((number) => (number ? [entries[Number(number)]] : []));
  return picked.includes(undefined) ? null : picked.join(',');
}

function sorted(list: string): string {
  return list.split(',').filter(Boolean).sort().join();
}
