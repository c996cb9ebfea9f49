import { wellFormed } from "./native.ts";
import { Pairs, type PairsInit, pairsIn } from "./pairs.ts";

function lowered(name: string): string {
  if (!/^[!#$%&'*+.^_`|~\w-]+$/.test(name)) throw new TypeError(`${JSON.stringify(name)} is not a header name`);
  return `${name}`.toLowerCase();
}

export class Headers extends Pairs<string> {
  constructor(init?: PairsInit | null) {
    super();
    for (const [name, value] of pairsIn(init ?? [])) this.append(name, value);
  }

  protected convert(value: unknown): string {
    const text = wellFormed(value).trim();
    if (/[\r\n]/.test(text)) throw new TypeError("a header's value cannot hold a line break");
    return text;
  }

  override append(name: string, value: unknown): void {
    super.append(lowered(name), value);
  }

  override set(name: string, value: unknown): void {
    super.set(lowered(name), value);
  }

  override delete(name: string): void {
    super.delete(lowered(name));
  }

  override has(name: string): boolean {
    return super.has(lowered(name));
  }

  override get(name: string): string | null {
    return this.has(name) ? this.getAll(lowered(name)).join(", ") : null;
  }

  getSetCookie(): string[] {
    return this.getAll("set-cookie");
  }

  override entries(): IteratorObject<[string, string]> {
    const names = [...new Set(this.pairs.map(([name]) => name))].sort();
    const values = (name: string): string[] => (name === "set-cookie" ? this.getSetCookie() : [this.get(name) ?? ""]);
    return names.values().flatMap((name) => values(name).map((value): [string, string] => [name, value]));
  }
}
