import type { Catalog, Model } from '../model';

/** Configs by name, from the smallest model to the largest. */
export type Series = Readonly<Record<string, object>>;

/** A name that is in several series takes its smaller kin from the last. */
export function catalogOf(allSeries: readonly Series[], build: (config: object, name: string) => Model): Catalog {
  const catalog: Record<string, () => Model> = {};
  for (const series of allSeries) {
    const names = Object.keys(series);
    names.forEach((name, rank) => {
      catalog[name] = () => ({ ...build(series[name]!, name), smaller: names.slice(0, rank).reverse() });
    });
  }
  return catalog;
}
