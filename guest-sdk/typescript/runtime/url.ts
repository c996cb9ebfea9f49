// URL and URLSearchParams, over the parser of the provider's Rust side.
import { native, wellFormed } from "./native.ts";
import { Pairs, type PairsInit, pairsIn } from "./pairs.ts";

const OWNER = Symbol("owner");
const RESET = Symbol("reset");
const SETTABLE = ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];

export class URLSearchParams extends Pairs<string> {
  [OWNER]?: (query: string) => void;

  constructor(init: PairsInit | string | null = "") {
    super();
    if (typeof init === "object") {
      for (const [name, value] of pairsIn(init ?? [])) this.append(name, value);
    } else {
      this[RESET](init);
    }
  }

  [RESET](query: string): void {
    this.pairs = native.parseQuery(wellFormed(query).replace(/^\?/, ""));
  }

  protected convert(value: unknown): string {
    return wellFormed(value);
  }

  protected override changed(): void {
    this[OWNER]?.(this.toString());
  }

  get size(): number {
    return this.pairs.length;
  }

  sort(): void {
    this.pairs.sort(([left], [right]) => Number(left > right) - Number(left < right));
    this.changed();
  }

  override toString(): string {
    return native.writeQuery(this.pairs);
  }

  readonly [Symbol.toStringTag] = "URLSearchParams";
}

type Parts = Record<string, string>;

function tryParse(url: unknown, base?: unknown): Parts | undefined {
  return native.parseUrl(wellFormed(url), base === undefined ? undefined : wellFormed(base));
}

function parse(url: unknown, base?: unknown): Parts {
  const parts = tryParse(url, base);
  if (!parts) throw new TypeError(`Invalid URL: ${url}`);
  return parts;
}

export class URL {
  #parts: Parts;
  #searchParams: URLSearchParams | undefined;

  constructor(url: unknown, base?: unknown) {
    this.#parts = parse(url, base);
  }

  static canParse(url: unknown, base?: unknown): boolean {
    return tryParse(url, base) !== undefined;
  }

  static parse(url: unknown, base?: unknown): URL | null {
    return URL.canParse(url, base) ? new URL(url, base) : null;
  }

  #with(part: string, value: unknown): Parts {
    return native.parseUrl(this.href, undefined, part, wellFormed(value)) ?? this.#parts;
  }

  #setParts(parts: Parts): void {
    this.#parts = parts;
    this.#searchParams?.[RESET](parts.search ?? "");
  }

  static {
    for (const part of SETTABLE) {
      Object.defineProperty(URL.prototype, part, {
        get(this: URL): string | undefined {
          return this.#parts[part];
        },
        set(this: URL, value: unknown): void {
          this.#setParts(this.#with(part, value));
        },
      });
    }
  }

  get href(): string {
    return this.#parts.href ?? "";
  }

  set href(url: string) {
    this.#setParts(parse(url));
  }

  get origin(): string | undefined {
    return this.#parts.origin;
  }

  get searchParams(): URLSearchParams {
    this.#searchParams ??= Object.assign(new URLSearchParams(this.#parts.search), {
      [OWNER]: (query: string): void => {
        this.#parts = this.#with("search", query);
      },
    });
    return this.#searchParams;
  }

  toString(): string {
    return this.href;
  }

  toJSON(): string {
    return this.href;
  }
}
