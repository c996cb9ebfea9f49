// What the `script` provider's Rust side offers. A host failure is thrown as an Error with a `code`.

export interface Native {
  config(): string;
  context(): string;
  startTimer(milliseconds: number): number;
  startRequest(method: string, url: string, headers: string[][], body: Uint8Array, follow: boolean): number;
  startCall(name: string, args: string): number;
  grantedTools(): string;
  cancel(operation: number): void;
  getState(key: string): [value: string, version: number] | undefined;
  putState(key: string, value: string, ttlMs: number | undefined, ifAbsent: boolean, ifVersion?: number): boolean;
  deleteState(key: string): boolean;
  progress(progress: number, total?: number, message?: string): void;
  log(level: string, message: string): void;
  encode(text: string): Uint8Array<ArrayBuffer>;
  /** Gives nothing when `fatal`, and the bytes are not UTF-8. */
  decode(bytes: Uint8Array, fatal: boolean): string | undefined;
  /** The parts of the URL after `part` has been set to `value`, or nothing when it does not parse. */
  parseUrl(url: string, base?: string, part?: string, value?: string): Record<string, string> | undefined;
  parseQuery(query: string): [string, string][];
  writeQuery(pairs: string[][]): string;
  random(): number;
  randomBytes(count: number): Uint8Array;
  /** An HMAC when there is a key. Gives nothing for an unknown algorithm. */
  digest(algorithm: string, data: Uint8Array, key?: Uint8Array): Uint8Array<ArrayBuffer> | undefined;
}

const globals = globalThis as { toolbayNative?: Native };
export const native = globals.toolbayNative as Native;
delete globals.toolbayNative;

/** Text as Rust can take it: with no lone surrogate. */
export const wellFormed = (value: unknown): string => `${value}`.toWellFormed();
