// Label values reach a query only through here, as literals.

/** A series matches when each label has the value, or one of the values, given for it. */
export type LabelFilter = Readonly<Record<string, string | readonly string[]>>;

export const isLabelName = (name: string): boolean => /^(?!__)[a-z_]\w*$/i.test(name);

export function selector(metric: string, ...filters: LabelFilter[]): string {
  const matchers = filters.flatMap((filter) => Object.entries(filter)).map(([name, value]) => matcher(name, value));
  return `${metric}{${matchers.join(',')}}`;
}

export function aggregate(operator: 'max' | 'min', labels: readonly string[], expression: string): string {
  return `${operator} by (${labels.join(',')}) (${expression})`;
}

// PromQL reads JSON's string escapes as JSON does.
function matcher(name: string, value: string | readonly string[]): string {
  if (typeof value === 'string') return `${name}=${JSON.stringify(value)}`;
  return `${name}=~${JSON.stringify(value.map((text) => text.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&')).join('|'))}`;
}
