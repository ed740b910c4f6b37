export type { Cause, DiagnoseOptions, Diagnoser, Diagnosis, Evidence, Figures, Phase } from './contract/diagnosis';
export { WatchGpuError, type ErrorCode } from './contract/error';
export type {
  Breakdown,
  Estimate,
  EstimateOptions,
  Gpu,
  Observation,
  PeakLine,
  Plan,
  Verdict,
} from './contract/estimate';
export type { Axis, Forecast, ForecastOptions, Interval, Level, MemoryPoint, Trend } from './contract/forecast';
export type { Job } from './contract/job';
export type { HeldMemory, Leak, LeakKind, SourceLine } from './contract/leak';
export type { Remedy } from './contract/remedy';
export { createDiagnoser, diagnose } from './diagnose/diagnose';
export { estimate } from './estimate/estimate';
export { plan } from './estimate/plan/plan';
export { forecast } from './forecast/forecast';
