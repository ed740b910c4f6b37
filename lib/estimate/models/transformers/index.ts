import type { Catalog } from '../model';
import { ConfigReader } from './config-reader';
import { modelFromHuggingFace } from './hugging-face';
import { TEXT_SERIES, VIT_SERIES } from './named';
import { catalogOf } from './series';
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
