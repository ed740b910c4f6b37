export type { TraceInput, TraceOptions } from './request';
export { traceModel, type Trace } from './trace-model';
