import type { Catalog, Model } from '../model';
import { ConfigReader } from './config-reader';
import { modelFromHuggingFace } from './hugging-face';
import { TEXT_SERIES, VIT_SERIES, type Series } from './named';
import { vit, type VitLibrary } from './vit';

export { modelFromHuggingFace };
export { isBuiltIn } from './hugging-face';
export { transformerOfSize } from './of-size';

export const TRANSFORMERS: Catalog = {
  ...catalogOf(TEXT_SERIES, modelFromHuggingFace),
  ...vitsOf('torchvision'),
  ...vitsOf('timm'),
  ...vitsOf('transformers'),
};

function vitsOf(library: VitLibrary): Catalog {
  return catalogOf(VIT_SERIES[library], (config, name) => vit(name, new ConfigReader(config), library));
}

function catalogOf(allSeries: readonly Series[], build: (config: object, name: string) => Model): Catalog {
  const catalog: Record<string, () => Model> = {};
  for (const series of allSeries) {
    const names = Object.keys(series);
    names.forEach((name, rank) => {
      catalog[name] = () => ({ ...build(series[name]!, name), smaller: names.slice(0, rank).reverse() });
    });
  }
  return catalog;
}
