// A model that is known by name is written as the layers of a .yaml, and read as a user's file is.

export type Scale = readonly [depth: number, width: number, mostChannels: number];

/** Adds a network's layers. Returns the places of the feature maps for the head, finest first. */
export type Body = (rows: Rows) => number[];

/** Each method adds a layer that reads the one before, unless it says otherwise, and returns its place. */
export class Rows {
  readonly list: unknown[] = [];

  add(module: string, args: readonly unknown[], repeats = 1, from: number | readonly number[] = -1): number {
    return this.list.push([from, repeats, module, args]) - 1;
  }

  conv(channels: number, kernel = 1, stride = 1): number {
    return this.add('Conv', [channels, kernel, stride]);
  }

  /** Doubles the sides, and joins a finer feature map. */
  up(finer: number): number {
    this.add('nn.Upsample', [null, 2]);
    return this.join(finer);
  }

  /** Halves the sides, and joins a coarser feature map if there is one. */
  down(channels: number, coarser?: number): number {
    const place = this.conv(channels, 3, 2);
    return coarser === undefined ? place : this.join(coarser);
  }

  join(earlier: number): number {
    return this.add('Concat', [], 1, [-1, earlier]);
  }
}
