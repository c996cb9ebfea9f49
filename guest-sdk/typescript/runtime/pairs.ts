// The list of named values under URLSearchParams and FormData.

export abstract class Pairs<Value> {
  protected pairs: [string, Value][] = [];

  protected abstract convert(value: unknown, filename?: string): Value;

  protected changed(): void {}

  append(name: string, value: unknown, filename?: string): void {
    this.pairs.push([`${name}`.toWellFormed(), this.convert(value, filename)]);
    this.changed();
  }

  set(name: string, value: unknown, filename?: string): void {
    const first = this.pairs.find(([key]) => key === `${name}`);
    if (!first) {
      this.append(name, value, filename);
      return;
    }
    first[1] = this.convert(value, filename);
    this.pairs = this.pairs.filter((pair) => pair === first || pair[0] !== first[0]);
    this.changed();
  }

  delete(name: string, value?: unknown): void {
    this.pairs = this.pairs.filter(([key, held]) => key !== `${name}` || (value !== undefined && held !== `${value}`));
    this.changed();
  }

  get(name: string): Value | null {
    return this.pairs.find(([key]) => key === `${name}`)?.[1] ?? null;
  }

  getAll(name: string): Value[] {
    return this.pairs.filter(([key]) => key === `${name}`).map(([, value]) => value);
  }

  has(name: string, value?: unknown): boolean {
    return this.getAll(name).some((held) => value === undefined || held === `${value}`);
  }

  forEach(visit: (value: Value, name: string, pairs: this) => void, self?: unknown): void {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  entries(): IteratorObject<[string, Value]> {
    return this.pairs.values().map(([name, value]) => [name, value]);
  }

  keys(): IteratorObject<string> {
    return this.entries().map(([name]) => name);
  }

  values(): IteratorObject<Value> {
    return this.entries().map(([, value]) => value);
  }

  [Symbol.iterator](): IteratorObject<[string, Value]> {
    return this.entries();
  }
}

export type PairsInit = Iterable<readonly unknown[]> | Record<string, unknown>;

export function pairsIn(init: PairsInit): [string, unknown][] {
  const given = Symbol.iterator in init ? Array.from(init as Iterable<readonly unknown[]>) : Object.entries(init);
  if (given.some((pair) => pair.length !== 2)) throw new TypeError("each pair needs a name and a value");
  return given.map(([name, value]) => [`${name}`, value]);
}
