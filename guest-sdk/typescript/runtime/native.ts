// What the `script` provider's Rust side offers. A host failure is thrown as an Error with a `code`.

export type Bytes = Uint8Array<ArrayBuffer>;

/** Gives nothing when the decoder is `fatal`, and the bytes are malformed. */
export type Decode = (bytes: Uint8Array, isLast: boolean) => string | undefined;

export interface Native {
  config(): string;
  context(): string;
  startTimer(milliseconds: number): number;
  startRequest(method: string, url: string, headers: string[][], body: Uint8Array, follow: boolean): number;
  startCall(name: string, args: string): number;
  startQuestions(requests: string): number;
  grantedTools(): string;
  cancel(operation: number): void;
  getState(key: string): [value: string, version: number] | undefined;
  putState(key: string, value: string, ttlMs: number | undefined, ifAbsent: boolean, ifVersion?: number): boolean;
  deleteState(key: string): boolean;
  progress(progress: number, total?: number, message?: string): void;
  log(level: string, message: string): void;
  /** Puts the clock forward. Whatever reaches the host from then on waits until that time has really come. */
  skipTo(milliseconds: number): void;
  /** Evaluates one of the runtime's libraries, and gives its default export. */
  library(name: string): unknown;
  /** Whether JSON text has an integer of 16 digits or more. */
  hasLongInteger(json: string): boolean;
  encode(text: string): Bytes;
  /** Gives nothing for a label that names no encoding. */
  newDecoder(label: string, fatal: boolean, ignoreBOM: boolean): [name: string, decode: Decode] | undefined;
  /** The parts of the URL after `part` has been set to `value`, or nothing when it does not parse. */
  parseUrl(url: string, base?: string, part?: string, value?: string): Record<string, string> | undefined;
  parseQuery(query: string): [string, string][];
  writeQuery(pairs: string[][]): string;
  memoryBytes(): number;
  random(): number;
  randomBytes(count: number): Uint8Array;
  /** An HMAC when there is a key. Gives nothing for an unknown algorithm. */
  digest(algorithm: string, data: Uint8Array, key?: Uint8Array): Bytes | undefined;
  /** The name of a secret whose placeholder is in these bytes. */
  secretIn(bytes: Uint8Array): string | undefined;
  /** Only in the engine that has locale data. */
  intl?: NativeIntl;
  /** In the same engine. */
  scripts?: NativeScripts;
}

export interface NativeScripts {
  /** Takes the types out. Each stretch is a line and a column of `code`, and then those in the source. */
  strip(
    source: string,
  ): { code: string; stretches(): number[][] } | { fault: [message: string, line: number, column: number] };
  compile(code: string): () => Promise<unknown>;
}

export interface NativeIntl {
  /** An entry of the locale data. */
  unpack(start: number, length: number): string;
  newCollator(
    locale: string,
    sensitivity: string,
    ignorePunctuation: boolean,
    numeric?: boolean,
    caseFirst?: string,
  ): (left: string, right: string) => number;
  changeCase(text: string, locale: string, toUpper: boolean): string;
}

const globals = globalThis as { toolbayNative?: Native };
export const native = globals.toolbayNative as Native;
delete globals.toolbayNative;

/** Text as Rust can take it: with no lone surrogate. */
export const wellFormed = (value: unknown): string => `${value}`.toWellFormed();
