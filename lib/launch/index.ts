export { loadJob, type LoadOptions } from './load-job';
