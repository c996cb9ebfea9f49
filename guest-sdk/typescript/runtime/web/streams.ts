// Streams from web-streams-polyfill, and the two that convert text.
import * as streams from "web-streams-polyfill";
import { tag } from "../globals.ts";

class Converter<Input, Output> {
  readonly #stream: streams.TransformStream<Input, Output>;

  /** `convert` is given no chunk at the end. */
  constructor(convert: (chunk?: Input) => Output & { length: number }) {
    const pass = (controller: streams.TransformStreamDefaultController<Output>, chunk?: Input): void => {
      const converted = convert(chunk);
      if (converted.length > 0) controller.enqueue(converted);
    };
    this.#stream = new streams.TransformStream({
      transform: (chunk, controller) => pass(controller, chunk),
      flush: (controller) => pass(controller),
    });
  }

  get readable(): streams.ReadableStream<Output> {
    return this.#stream.readable;
  }

  get writable(): streams.WritableStream<Input> {
    return this.#stream.writable;
  }
}

class TextDecoderStream extends Converter<BufferSource, string> {
  readonly #decoder: TextDecoder;

  constructor(label?: string, options?: TextDecoderOptions) {
    const decoder = new TextDecoder(label, options);
    super((chunk) => decoder.decode(chunk, { stream: chunk !== undefined }));
    this.#decoder = decoder;
  }

  get encoding(): string {
    return this.#decoder.encoding;
  }

  get fatal(): boolean {
    return this.#decoder.fatal;
  }

  get ignoreBOM(): boolean {
    return this.#decoder.ignoreBOM;
  }
}
tag(TextDecoderStream.prototype, "TextDecoderStream");

class TextEncoderStream extends Converter<string, Uint8Array> {
  constructor() {
    let held = "";
    super((chunk) => {
      const text = held + (chunk ?? "");
      // The first half of a surrogate pair waits for its second.
      held = chunk !== undefined && /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
      return new TextEncoder().encode(text.slice(0, text.length - held.length));
    });
  }

  get encoding(): string {
    return "utf-8";
  }
}
tag(TextEncoderStream.prototype, "TextEncoderStream");

export default (): object => ({ ...streams, TextDecoderStream, TextEncoderStream });
