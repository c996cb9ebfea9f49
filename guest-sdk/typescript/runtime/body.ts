// What a request or a response can carry.
import { type Bytes, bytesOf, concat, encode, TextDecoder } from "./encoding.ts";
import { native, wellFormed } from "./native.ts";
import { Pairs } from "./pairs.ts";
import { URLSearchParams } from "./url.ts";

const CONTENT = Symbol("content");

const isBinary = (value: unknown): value is BufferSource => value instanceof ArrayBuffer || ArrayBuffer.isView(value);

export abstract class Readable {
  abstract bytes(): Promise<Bytes>;

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).slice().buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(await this.bytes());
  }
}

export class Blob extends Readable {
  readonly [CONTENT]: Bytes;
  readonly type: string;

  constructor(parts: Iterable<unknown> = [], options: { type?: string } = {}) {
    super();
    const bytes = (part: unknown): Bytes => {
      if (part instanceof Blob) return part[CONTENT];
      return isBinary(part) ? bytesOf(part) : encode(part);
    };
    this[CONTENT] = concat(Array.from(parts, bytes));
    this.type = /^[ -~]*$/.test(options.type ?? "") ? (options.type ?? "").toLowerCase() : "";
  }

  get size(): number {
    return this[CONTENT].length;
  }

  async bytes(): Promise<Bytes> {
    return this[CONTENT].slice();
  }

  slice(start?: number, end?: number, type?: string): Blob {
    return new Blob([this[CONTENT].subarray(start, end)], { type });
  }
}

export class File extends Blob {
  readonly name: string;

  constructor(parts: Iterable<unknown>, name: string, options?: { type?: string }) {
    super(parts, options);
    this.name = name;
  }
}

export class FormData extends Pairs<string | File> {
  protected convert(value: unknown, filename?: string): string | File {
    if (!(value instanceof Blob)) return wellFormed(value);
    return new File([value], filename ?? (value instanceof File ? value.name : "blob"), { type: value.type });
  }
}

interface Extracted {
  bytes: Bytes;
  /** The content type that the body implies. Empty when it implies none. */
  type: string;
}

function multipart(form: FormData): Extracted {
  const boundary = `toolbay${native.randomBytes(16).toHex()}`;
  const quoted = (text: string): string => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
  const parts = Array.from(form, ([name, value]) => {
    const file =
      value instanceof File
        ? `; filename=${quoted(value.name)}\r\nContent-Type: ${value.type || "application/octet-stream"}`
        : "";
    return [`--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}${file}\r\n\r\n`, value, "\r\n"];
  });
  const whole = new Blob([...parts.flat(), `--${boundary}--\r\n`]);
  return { bytes: whole[CONTENT], type: `multipart/form-data; boundary=${boundary}` };
}

export function extract(body: unknown): Extracted {
  if (body instanceof FormData) return multipart(body);
  if (body instanceof Blob) return { bytes: body[CONTENT], type: body.type };
  if (isBinary(body)) return { bytes: bytesOf(body).slice(), type: "" };
  const mediaType = body instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
  return { bytes: encode(body), type: `${mediaType};charset=UTF-8` };
}
