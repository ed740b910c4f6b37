// What each exporter calls its metrics and labels.
import { MiB } from '../../contract/units';
import { METRIC } from '../../contract/metric-names';
import type { Labels } from './reply';

/** May gain members. */
export type ExporterName = 'watchgpu' | 'dcgm';

export type Figure = 'used' | 'free' | 'total' | 'reserved' | 'utilization' | 'temperature' | 'power';

export interface Metric {
  name: string;
  /** What turns its values into bytes, percent, degrees or watts. */
  scale: number;
  /** No reading is this high, before it is scaled. */
  limit: number;
}

export interface Identity {
  /** Unique in the fleet. */
  id: string;
  host: string | undefined;
  /** The labels that select this GPU's series. */
  match: Record<string, string>;
}

export interface Exporter {
  name: ExporterName;
  /** Has a series for every GPU. */
  roster: string;
  figures: Partial<Record<Figure, Metric>> & { used: Metric };
  peak: Metric;
  /** All that `identify` reads. Any other label, such as a pod's, can split one GPU into several series. */
  identityLabels: readonly string[];
  /** What `describe` reads beside those. */
  descriptionLabels: readonly string[];
  /** The first of these that a series has names the job on the GPU. */
  jobLabels: readonly string[];
  identify(labels: Labels): Identity | null;
  describe(labels: Labels): { index: number; name: string | null; isSimulated: boolean };
}

/** DCGM marks a missing reading with a number from here up. Its exporter drops those; a relay may not. */
const DCGM_BLANK = 0x7ffffff0;
const UUID = /^(GPU|MIG)-.*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i;

/** Null for `NaN`, an infinity, and whatever else cannot be a reading. */
export function figureOf(value: number, { scale, limit }: Metric): number | null {
  return value >= 0 && value < limit ? value * scale : null;
}

const metric = (name: string, scale = 1): Metric => ({ name, scale, limit: Number.MAX_SAFE_INTEGER });
const dcgmMetric = (name: string, scale = 1): Metric => ({ name, scale, limit: DCGM_BLANK });

const watchgpu: Exporter = {
  name: 'watchgpu',
  roster: METRIC.info,
  figures: {
    used: metric(METRIC.used),
    free: metric(METRIC.free),
    total: metric(METRIC.total),
    utilization: metric(METRIC.utilization, 100),
  },
  peak: metric(METRIC.peak),
  identityLabels: ['id', 'instance'],
  descriptionLabels: ['index', 'name', 'source'],
  jobLabels: [],
  identify: (labels) => identify(labels, ['id'], ['instance']),
  describe: ({ index, name, source }) => ({
    index: indexOf(index),
    name: name ?? null,
    isSimulated: source === 'simulated',
  }),
};

/** Releases of dcgm-exporter differ in the case of these. */
const DCGM_IDS = ['UUID', 'uuid', 'gpu'];
const DCGM_HOSTS = ['Hostname', 'hostname', 'instance'];
const DCGM_USED = dcgmMetric('DCGM_FI_DEV_FB_USED', MiB);

const dcgm: Exporter = {
  name: 'dcgm',
  roster: DCGM_USED.name,
  figures: {
    used: DCGM_USED,
    free: dcgmMetric('DCGM_FI_DEV_FB_FREE', MiB),
    reserved: dcgmMetric('DCGM_FI_DEV_FB_RESERVED', MiB),
    utilization: dcgmMetric('DCGM_FI_DEV_GPU_UTIL'),
    temperature: dcgmMetric('DCGM_FI_DEV_GPU_TEMP'),
    power: dcgmMetric('DCGM_FI_DEV_POWER_USAGE'),
  },
  peak: DCGM_USED,
  identityLabels: [...DCGM_IDS, ...DCGM_HOSTS, 'GPU_I_ID'],
  descriptionLabels: ['modelName', 'GPU_I_PROFILE'],
  // Prometheus renames the job's `pod` to `exported_pod` when it labels the series with the exporter's own.
  jobLabels: ['exported_pod', 'pod_name', 'hpc_job', 'pod'],
  identify(labels) {
    const gpu = identify(labels, DCGM_IDS, DCGM_HOSTS);
    // A MIG instance carries the UUID of its whole GPU.
    return gpu && labels.GPU_I_ID ? { ...gpu, id: `${gpu.id}/${labels.GPU_I_ID}` } : gpu;
  },
  describe: ({ gpu, modelName, GPU_I_PROFILE: profile }) => ({
    index: indexOf(gpu),
    name: [modelName, profile && `MIG ${profile}`].filter(Boolean).join(' ') || null,
    isSimulated: false,
  }),
};

/** Of two that export the same GPU, the first is read. */
export const EXPORTERS: readonly Exporter[] = [watchgpu, dcgm];

/** A UUID follows its GPU when the exporter's address changes. Any other id, such as `gpu0`, needs its host. */
function identify(labels: Labels, idLabels: readonly string[], hostLabels: readonly string[]): Identity | null {
  const [idLabel, hostLabel] = [idLabels, hostLabels].map((names) => names.find((name) => labels[name]));
  if (idLabel === undefined) return null;
  const [value, host] = [labels[idLabel]!, hostLabel && labels[hostLabel]];
  const id = /^\d+$/.test(value) ? `gpu${value}` : value;
  if (hostLabel === undefined || UUID.test(id)) return { id, host, match: { [idLabel]: value } };
  return { id: `${host}/${id}`, host, match: { [idLabel]: value, [hostLabel]: host! } };
}

/** -1 where relabelling has dropped the label: a sample must have an index, and 0 would name a GPU. */
function indexOf(label: string | undefined): number {
  return /^\d{1,6}$/.test(label ?? '') ? Number(label) : -1;
}
