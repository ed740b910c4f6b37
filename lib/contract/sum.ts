/** What is unknown counts as nothing. */
export function sum<Item>(items: readonly Item[], bytesOf: (item: Item) => number | null | undefined): number {
  return items.reduce((bytes, item) => bytes + (bytesOf(item) ?? 0), 0);
}
