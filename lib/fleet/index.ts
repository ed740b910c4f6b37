export { forecastFleet, type FleetDevice, type FleetForecast, type FleetOptions } from './forecast-fleet';
export type { PrometheusOptions } from './options';
export { prometheusSource } from './source';
