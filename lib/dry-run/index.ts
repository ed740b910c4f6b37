export { dryRun, type DryRunTrace } from './dry-run';
export type { DryRunOptions, DryRunProgress } from './options';
