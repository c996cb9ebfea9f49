// UTF-8, the one encoding that this runtime has.
import { native, wellFormed } from "./native.ts";

export type Bytes = Uint8Array<ArrayBuffer>;

export const encode = (text: unknown): Bytes => native.encode(wellFormed(text));

/** A view of the same memory. */
export function bytesOf(source: BufferSource): Bytes {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  throw new TypeError("an ArrayBuffer or a typed array is needed: encode text with TextEncoder");
}

export function concat(parts: Uint8Array[]): Bytes {
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text = ""): Bytes {
    return encode(text);
  }
}

/** How many bytes at the end are the start of a character that has not all arrived. */
function unfinished(bytes: Uint8Array): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const leadingOnes = Math.clz32(~((bytes[bytes.length - back] ?? 0) << 24));
    if (leadingOnes !== 1) return leadingOnes > back ? back : 0;
  }
  return 0;
}

export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  #held: Uint8Array | undefined;
  #begun = false;

  constructor(label = "utf-8", options: TextDecoderOptions = {}) {
    if (!/^utf-?8$/i.test(label.trim())) throw new RangeError(`only UTF-8 can be decoded here, and not ${label}`);
    this.fatal = !!options.fatal;
    this.ignoreBOM = !!options.ignoreBOM;
  }

  decode(source: BufferSource = new Uint8Array(), { stream = false }: TextDecodeOptions = {}): string {
    const bytes = this.#held ? concat([this.#held, bytesOf(source)]) : bytesOf(source);
    const end = bytes.length - (stream ? unfinished(bytes) : 0);
    const text = native.decode(bytes.subarray(0, end), this.fatal);
    const keepsMark = this.#begun || this.ignoreBOM;
    this.#held = end < bytes.length ? bytes.slice(end) : undefined;
    this.#begun = stream && (this.#begun || end > 0);
    if (text === undefined) throw new TypeError("the bytes are not valid UTF-8");
    return !keepsMark && text.startsWith("\ufeff") ? text.slice(1) : text;
  }
}
