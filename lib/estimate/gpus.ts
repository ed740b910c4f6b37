import { MiB } from '../contract/units';

export interface Chip {
  /** CUDA compute capability. */
  capability: number;
  multiprocessors: number;
}

export interface Card extends Chip {
  name: string;
  /** As it is sold. */
  gigabytes: number;
  /** PyTorch's total, which the CUDA context also comes out of. */
  usableBytes: number;
  /** False where no public reading was found, and `usableBytes` comes from the nominal size. */
  isMeasured: boolean;
  /** It has no memory of its own, and shares the host's. */
  isUnified: boolean;
}

/** A reading is from Linux, which shows less than Windows: of the card, or of one with the same total in nvidia-smi. */
type Row = [name: string, gigabytes: number, capability: number, multiprocessors: number, usableMiB?: number];

/** The driver keeps 1 to 3% of the measured cards below, and at least about this much of the small ones. */
const DRIVER_SHARE = 0.02;
const LEAST_DRIVER_MIB = { beforeAda: 250, fromAda: 500 };
const ADA = 8.9;
const UNIFIED = ['GB10'];

const USUAL_ROWS: Row[] = [
  ['GTX 1050 Ti', 4, 6.1, 6],
  ['GTX 1060', 3, 6.1, 9],
  ['GTX 1060', 6, 6.1, 10, 6063],
  ['GTX 1070', 8, 6.1, 15],
  ['GTX 1080', 8, 6.1, 20],
  ['GTX 1080 Ti', 11, 6.1, 28, 11175],
  ['GTX 1650', 4, 7.5, 14],
  ['GTX 1660', 6, 7.5, 22],
  ['GTX 1660 SUPER', 6, 7.5, 22],
  ['GTX 1660 Ti', 6, 7.5, 24],
  ['RTX 2060', 6, 7.5, 30],
  ['RTX 2060', 12, 7.5, 34],
  ['RTX 2070', 8, 7.5, 36],
  ['RTX 2070 SUPER', 8, 7.5, 40, 7977],
  ['RTX 2080', 8, 7.5, 46],
  ['RTX 2080 Ti', 11, 7.5, 68, 11019],
  ['TITAN RTX', 24, 7.5, 72, 24220],
  ['RTX 3060', 8, 8.6, 28],
  ['RTX 3060', 12, 8.6, 28, 12037],
  ['RTX 3060 Ti', 8, 8.6, 38],
  ['RTX 3070', 8, 8.6, 46, 7982],
  ['RTX 3070 Ti', 8, 8.6, 48],
  ['RTX 3080', 10, 8.6, 68, 10015],
  ['RTX 3080', 12, 8.6, 70],
  ['RTX 3080 Ti', 12, 8.6, 80, 12045],
  ['RTX 3090', 24, 8.6, 82, 24257],
  ['RTX 3090 Ti', 24, 8.6, 84, 24110],
  ['RTX 4060', 8, 8.9, 24],
  ['RTX 4060 Ti', 8, 8.9, 34],
  ['RTX 4060 Ti', 16, 8.9, 34],
  ['RTX 4070', 12, 8.9, 46],
  ['RTX 4070 Ti', 12, 8.9, 60],
  ['RTX 4080', 16, 8.9, 76, 16049],
  ['RTX 4090', 24, 8.9, 128, 24111],
  ['RTX 5080', 16, 12, 84, 15872],
  ['RTX 5090', 32, 12, 170, 32102],
  ['RTX A4000', 16, 8.6, 48, 16117],
  ['RTX A5000', 24, 8.6, 64, 24248],
  ['RTX A6000', 48, 8.6, 84, 48685],
  ['RTX 6000 Ada', 48, 8.9, 142, 48509],
  ['P100', 16, 6, 56, 16280],
  ['V100', 16, 7, 80, 16130],
  ['V100', 32, 7, 80, 32480],
  ['T4', 16, 7.5, 40, 15095],
  ['A10', 24, 8.6, 72, 22513],
  ['A10G', 24, 8.6, 80, 22587],
  ['A40', 48, 8.6, 84, 45634],
  ['L4', 24, 8.9, 58, 22693],
  ['L40S', 48, 8.9, 142, 45468],
  ['A100', 40, 8, 108, 40507],
  ['A100', 80, 8, 108, 81050],
  ['H100', 80, 9, 132, 81079],
  ['GH200', 96, 9, 132, 96768],
  ['H200', 141, 9, 132, 143072],
  ['B200', 180, 10, 148, 182620],
  ['B300', 288, 10.3, 148, 274114],
];

/** Laptops, whole machines, cards for one market, and kin of the above of about the same size. */
const OTHER_ROWS: Row[] = [
  ['RTX 3050', 6, 8.6, 18],
  ['RTX 3050', 8, 8.6, 20],
  ['RTX 4070 SUPER', 12, 8.9, 56, 11858],
  ['RTX 4070 Ti SUPER', 16, 8.9, 66, 15934],
  ['RTX 4080 SUPER', 16, 8.9, 80, 15937],
  ['RTX 4090 D', 24, 8.9, 114],
  ['RTX 5050', 8, 12, 20],
  ['RTX 5060', 8, 12, 30],
  ['RTX 5060 Ti', 8, 12, 36],
  ['RTX 5060 Ti', 16, 12, 36, 15825],
  ['RTX 5070', 12, 12, 48],
  ['RTX 5070 Ti', 16, 12, 70, 15833],
  ['RTX 5090 D', 32, 12, 170],
  ['RTX 5090 D v2', 24, 12, 170],

  ['RTX 3050 Laptop', 4, 8.6, 16],
  ['RTX 3050 Laptop', 6, 8.6, 20],
  ['RTX 3050 Ti Laptop', 4, 8.6, 20, 3911],
  ['RTX 3060 Laptop', 6, 8.6, 30],
  ['RTX 3070 Laptop', 8, 8.6, 40],
  ['RTX 3070 Ti Laptop', 8, 8.6, 46],
  ['RTX 3080 Laptop', 8, 8.6, 48],
  ['RTX 3080 Laptop', 16, 8.6, 48],
  ['RTX 3080 Ti Laptop', 16, 8.6, 58],
  ['RTX 4050 Laptop', 6, 8.9, 20, 5772],
  ['RTX 4060 Laptop', 8, 8.9, 24, 7940],
  ['RTX 4070 Laptop', 8, 8.9, 36, 7782],
  ['RTX 4080 Laptop', 12, 8.9, 58],
  ['RTX 4090 Laptop', 16, 8.9, 76],
  ['RTX 5050 Laptop', 8, 12, 20],
  ['RTX 5060 Laptop', 8, 12, 26],
  ['RTX 5070 Laptop', 8, 12, 36, 7705],
  ['RTX 5070 Ti Laptop', 12, 12, 46],
  ['RTX 5080 Laptop', 16, 12, 60, 15851],
  ['RTX 5090 Laptop', 24, 12, 82, 23983],
  ['RTX 2000 Ada Laptop', 8, 8.9, 24],
  ['RTX 3000 Ada Laptop', 8, 8.9, 36],
  ['RTX 3500 Ada Laptop', 12, 8.9, 40],
  ['RTX 4000 Ada Laptop', 12, 8.9, 58],
  ['RTX 5000 Ada Laptop', 16, 8.9, 76],
  ['RTX PRO 2000 Laptop', 8, 12, 26],
  ['RTX PRO 3000 Laptop', 12, 12, 46],
  ['RTX PRO 4000 Laptop', 16, 12, 60],
  ['RTX PRO 5000 Laptop', 24, 12, 82],

  ['RTX 2000 Ada', 16, 8.9, 22],
  ['RTX 4000 Ada', 20, 8.9, 48],
  ['RTX 4500 Ada', 24, 8.9, 60],
  ['RTX 5000 Ada', 32, 8.9, 100],
  ['RTX PRO 2000', 16, 12, 34],
  ['RTX PRO 4000', 24, 12, 70],
  ['RTX PRO 4500', 32, 12, 82],
  ['RTX PRO 5000', 48, 12, 110],
  ['RTX PRO 5000', 72, 12, 110],
  ['RTX PRO 6000', 96, 12, 188, 97247],

  ['A30', 24, 8, 56],
  ['A800', 40, 8, 108],
  ['A800', 80, 8, 108],
  ['L20', 48, 8.9, 92, 45468],
  ['L40', 48, 8.9, 142, 45468],
  ['H20', 96, 9, 78, 97285],
  ['H20-3e', 141, 9, 78, 143072],
  ['H100 PCIe', 80, 9, 114, 81079],
  ['H100 NVL', 94, 9, 132, 95319],
  ['H800', 80, 9, 132],
  ['H800 PCIe', 80, 9, 114],
  ['H200 NVL', 141, 9, 132, 143072],
  ['GH200', 144, 9, 132],
  ['GB200', 186, 10, 152, 188733],
  ['GB300', 252, 10.3, 152],
  ['GB300', 279, 10.3, 152],
  ['GB10', 128, 12.1, 48, 122502],
];

/** Smallest first. */
export const CARDS = cardsOf([...USUAL_ROWS, ...OTHER_ROWS]);

/** Those that advice may name as an example of their size. */
export const USUAL_CARDS = cardsOf(USUAL_ROWS);

export function fullName({ name, gigabytes }: Card): string {
  return `${name} ${gigabytes}GB`;
}

function cardsOf(rows: readonly Row[]): readonly Card[] {
  const cards = rows.map(([name, gigabytes, capability, multiprocessors, usableMiB]): Card => {
    const nominalMiB = 1024 * gigabytes;
    const driverMiB = Math.max(DRIVER_SHARE * nominalMiB, LEAST_DRIVER_MIB[capability < ADA ? 'beforeAda' : 'fromAda']);
    const usableBytes = MiB * (usableMiB ?? Math.round(nominalMiB - driverMiB));
    const [isMeasured, isUnified] = [usableMiB !== undefined, UNIFIED.includes(name)];
    return { name, gigabytes, capability, multiprocessors, usableBytes, isMeasured, isUnified };
  });
  return cards.sort((a, b) => a.usableBytes - b.usableBytes);
}
