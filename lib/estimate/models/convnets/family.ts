// What turns a network into a model, and a table of sizes into a family.
import { crossEntropy } from '../../graph/dense';
import { sizeOf, type Tensor } from '../../graph/graph';
import { imageBatch, type Catalog, type Model } from '../model';

export type Unnamed = Omit<Model, 'name'>;

/** From a batch of images to a score for each class: for the image, or for each of its pixels. */
export type ScoreImages = (images: Tensor, classes: number) => Tensor;

const IMAGENET = { imageSize: 224, classes: 1000 };

/** `members` go from the smallest to the largest. */
export function family<Member>(members: Record<string, Member>, build: (member: Member) => Unnamed): Catalog {
  const names = Object.keys(members);
  const modelAt = (name: string, index: number) => (): Model => ({
    name,
    smaller: names.slice(0, index).reverse(),
    ...build(members[name]!),
  });
  return Object.fromEntries(names.map((name, index) => [name, modelAt(name, index)]));
}

/** A network that is trained with cross-entropy, by default on ImageNet. */
export function imageScorer(network: ScoreImages, details: Partial<Unnamed> = {}): Unnamed {
  return {
    usualTrainer: 'pytorch',
    hasCheckpoints: true,
    ...details,
    defaults: { ...IMAGENET, ...details.defaults },
    forward(graph) {
      const logits = network(imageBatch(graph), graph.settings.classes!);
      const labels = graph.input([sizeOf(logits, 0), ...logits.shape.slice(2)], 'long');
      return { outputs: [logits], loss: () => crossEntropy(logits, labels) };
    },
  };
}
