// From a card's name, as the driver prints it or a person types it, to the table. A word that is not known matches nothing.
import { CARDS, fullName, type Card } from './gpus';
import { nearest } from './names';

const SIZE = /[\s_(-](\d+) ?g(?:i?b)?(?![a-z\d])/i;
/** Brands and board types, which people leave out or mix up. */
const DECORATION =
  /nvidia|geforce|tesla|quadro|[gr]tx|sxm\d?(?:[\s_-][ap]c)?|hbm\d?e?|sff|blackwell|workstation|server|edition|generation|gpu/gi;
const LAPTOP = /laptop|mobile|notebook/gi;
const PCIE = /pci-?e/gi;
const SYNONYMS: readonly (readonly [RegExp, string])[] = [
  // These sizes are of the memory beside the CPU.
  [/gh200[\s_-](?:120|480) ?gb/i, 'GH200 96GB'],
  [/(?:dgx[\s_-]?)?spark/i, 'GB10'],
  // Elsewhere Max-Q is a laptop's.
  [/(?<=pro[\s_-]?6000.*)max-?q/i, ''],
];

const KEYS = new Map(CARDS.map((card) => [card, modelKey(card.name)]));

/** Smallest first. */
export function cardsNamed(given: string): Card[] {
  const name = SYNONYMS.reduce((text, [pattern, usual]) => text.replace(pattern, usual), given);
  const gigabytes = SIZE.exec(name)?.[1];
  // A PCIe board has a row only where its chip differs.
  const key = [name, name.replace(PCIE, '')].map(modelKey).find((spelling) => CARDS.some(hasKey(spelling)));
  return CARDS.filter(hasKey(key)).filter((card) => gigabytes === undefined || card.gigabytes === Number(gigabytes));
}

export function nearestCards(name: string): string {
  return nearest(name, CARDS.map(fullName), modelKey);
}

function hasKey(key: string | undefined): (card: Card) => boolean {
  return (card) => KEYS.get(card) === key;
}

function modelKey(name: string): string {
  const model = name.replace(SIZE, '').replace(DECORATION, '');
  const bare = model.replace(LAPTOP, '');
  return `${bare}${bare === model ? '' : 'laptop'}`.toLowerCase().replace(/[^\p{L}\d]/gu, '');
}
