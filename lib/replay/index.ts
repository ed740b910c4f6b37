export type {
  EpochEnd,
  MemoryUnit,
  RecordedDevice,
  RecordedEvent,
  RecordedForecast,
  RecordedPoint,
  Recording,
  RecordingAxis,
  RecordingFormat,
} from '../contract/recording';
export { readRecording, type RecordingOptions } from './read-recording';
