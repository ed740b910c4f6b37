// A loop of the user's own, which other trainers start from.
import type { Profile } from './profile';

export const inCode = (): string[] => [];

export const pytorch: Profile = {
  defaults: {
    precision: 'fp32',
    optimizer: 'adamw',
    workers: 0,
    pinMemory: false,
    cudnnBenchmark: false,
    torchVersion: '2.8',
  },
  keepsOutputs: true,
  flags: {
    batchSize: inCode,
    gradientAccumulation: inCode,
    precision: inCode,
    checkpointing: inCode,
    imageSize: inCode,
    sequenceLength: inCode,
    optimizer: inCode,
    attention: inCode,
    model: inCode,
    lora: inCode,
    quantization: inCode,
    loss: inCode,
    sharding: inCode,
    offload: inCode,
  },
};
