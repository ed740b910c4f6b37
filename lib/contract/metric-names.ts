/** What `watchgpu/metrics` writes and the Prometheus source reads back. */
export const METRIC = {
  up: 'watchgpu_source_up',
  info: 'watchgpu_device_info',
  used: 'watchgpu_memory_used_bytes',
  free: 'watchgpu_memory_free_bytes',
  total: 'watchgpu_memory_total_bytes',
  peak: 'watchgpu_memory_peak_bytes',
  utilization: 'watchgpu_utilization_ratio',
  creep: 'watchgpu_memory_creep_bytes_per_second',
  timeToFull: 'watchgpu_memory_time_to_full_seconds',
  risk: 'watchgpu_oom_risk_level',
} as const;
