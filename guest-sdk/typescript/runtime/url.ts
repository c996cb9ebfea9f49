// URL, over the parser of the url crate.
import { defineLacking, tag } from "./globals.ts";
import { native, wellFormed } from "./native.ts";
import { link, URLSearchParams } from "./search-params.ts";

const SETTABLE = ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];

type Parts = Record<string, string>;

function tryParse(url: unknown, base?: unknown): Parts | undefined {
  return native.parseUrl(wellFormed(url), base === undefined ? undefined : wellFormed(base));
}

function parse(url: unknown, base?: unknown): Parts {
  const parts = tryParse(url, base);
  if (!parts) throw Object.assign(new TypeError(`Invalid URL: ${url}`), { input: `${url}` });
  return parts;
}

export class URL {
  #parts: Parts;
  #searchParams: URLSearchParams | undefined;
  #resetSearchParams: ((query: string) => void) | undefined;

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
    this.#resetSearchParams?.(parts.search ?? "");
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
    if (!this.#searchParams) {
      this.#searchParams = new URLSearchParams(this.#parts.search);
      this.#resetSearchParams = link(this.#searchParams, (query) => {
        this.#parts = this.#with("search", query);
      });
    }
    return this.#searchParams;
  }

  toString(): string {
    return this.href;
  }

  toJSON(): string {
    return this.href;
  }
}
tag(URL.prototype, "URL");
defineLacking(URL, "URL", ["createObjectURL", "revokeObjectURL"]);
