export type { TraceProgress } from './python';
export type { TraceInput, TraceOptions } from './request';
export { traceConfig, type TraceConfigOptions } from './trace-config';
export { traceModel, type Trace } from './trace-model';
