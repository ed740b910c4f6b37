// Modules are named by their paths in PyTorch, such as `model.layers.3.mlp.up_proj`.

/** PEFT's word for every linear layer but the head. */
export const ALL_LINEAR = 'all-linear';
/** Before a name, it matches only from the start of a path. */
export const FROM_ROOT = '.';

export function joinPath(parent: string, name: string): string {
  return parent && name ? `${parent}.${name}` : parent || name;
}

/** PEFT matches the end of a module's path. */
export function isNamedBy(path: string, name: string): boolean {
  return path === name || path.endsWith(`.${name}`);
}

/** Whether the name is that of the module or of one around it. */
export function isWithin(path: string, name: string): boolean {
  return `.${FROM_ROOT}${path}.`.includes(`.${name}.`);
}
