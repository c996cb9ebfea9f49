// How the web's classes and globals are declared.

/** As the engine's own are: changeable, and hidden from `Object.keys`. */
export function define(target: object, members: object): void {
  for (const [name, value] of Object.entries(members))
    Object.defineProperty(target, name, { value, writable: true, configurable: true });
}

/** Gives a class the name that `Object.prototype.toString` shows. */
export function tag(prototype: object, name: string): void {
  Object.defineProperty(prototype, Symbol.toStringTag, { value: name, configurable: true });
}

export const lacking = (what: string): DOMException =>
  new DOMException(`${what} is not supported in a toolbay plugin`, "NotSupportedError");

/** Members that Node has. The engine's own error for calling a missing one would not name it. */
export function defineLacking(target: object, owner: string, names: string[]): void {
  for (const name of names) {
    // biome-ignore lint/complexity/useArrowFunction: some stand for classes, and `new` takes no arrow function.
    const refuse = function (): never {
      throw lacking(`${owner}.${name}`);
    };
    define(target, { [name]: refuse });
  }
}

/** QuickJS makes a built-in method when it is first read. Unless the snapshot has it, each call does so again. */
export function makeCommonMethods(): void {
  const types = [Object, Function, Array, String, Number, Map, Set, Promise, RegExp, Date, Error, Symbol];
  const iterators = [[].values(), new Map().values(), new Set().values()];
  const owners = [...types, ...types.map((type) => type.prototype), ...iterators.map(Object.getPrototypeOf)];
  for (const owner of [...owners, JSON, Math, Reflect]) Object.getOwnPropertyDescriptors(owner);
}
