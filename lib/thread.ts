// The entry of the background thread. It is no export of the package.
import { parentPort } from 'node:worker_threads';
import { serve } from './background/serve';

serve(parentPort!);
