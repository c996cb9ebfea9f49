// TextEncoder and TextDecoder, over encoding_rs.
import { tag } from "./globals.ts";
import { type Bytes, type Decode, native, wellFormed } from "./native.ts";

/** A view of the same memory. */
export function bytesOf(source: BufferSource): Bytes {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  throw new TypeError("an ArrayBuffer or a typed array is needed: encode text with TextEncoder");
}

const isContinuation = (byte = 0): boolean => byte >> 6 === 0b10;

export class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(text = ""): Bytes {
    return native.encode(wellFormed(text));
  }

  encodeInto(text: string, target: Uint8Array): TextEncoderEncodeIntoResult {
    if (!(target instanceof Uint8Array)) throw new TypeError("encodeInto writes to a Uint8Array");
    const bytes = this.encode(text.slice(0, target.length + 1));
    let written = Math.min(bytes.length, target.length);
    while (isContinuation(bytes[written])) written--;
    const fitting = bytes.subarray(0, written);
    target.set(fitting);
    return { read: new TextDecoder("utf-8", { ignoreBOM: true }).decode(fitting).length, written };
  }
}
tag(TextEncoder.prototype, "TextEncoder");

export class TextDecoder {
  readonly #encoding: string;
  readonly #fatal: boolean;
  readonly #ignoreBOM: boolean;
  readonly #decode: Decode;

  constructor(label = "utf-8", options: TextDecoderOptions | null = {}) {
    this.#fatal = Boolean(options?.fatal);
    this.#ignoreBOM = Boolean(options?.ignoreBOM);
    const decoder = native.newDecoder(wellFormed(label), this.#fatal, this.#ignoreBOM);
    if (!decoder) throw new RangeError(`The "${label}" encoding is not supported`);
    [this.#encoding, this.#decode] = decoder;
  }

  get encoding(): string {
    return this.#encoding;
  }

  get fatal(): boolean {
    return this.#fatal;
  }

  get ignoreBOM(): boolean {
    return this.#ignoreBOM;
  }

  decode(source: BufferSource = new Uint8Array(), options: TextDecodeOptions | null = {}): string {
    const text = this.#decode(bytesOf(source), !options?.stream);
    if (text === undefined) throw new TypeError(`The encoded data was not valid for encoding ${this.#encoding}`);
    return text;
  }
}
tag(TextDecoder.prototype, "TextDecoder");
