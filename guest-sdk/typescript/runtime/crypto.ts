// Randomness, digests and HMAC, as Web Crypto spells them.
import { bytesOf } from "./encoding.ts";
import { native } from "./native.ts";

type Named = string | { name: string; hash?: Named };

const nameOf = (algorithm?: Named): string =>
  (typeof algorithm === "object" ? algorithm.name : `${algorithm}`).toUpperCase();
const material = new WeakMap<HmacKey, Uint8Array>();

interface HmacKey {
  type: "secret";
  algorithm: { name: "HMAC"; hash: { name: string } };
}

function unsupported(what: string): never {
  throw new DOMException(
    `${what} is not supported: there are SHA-1, SHA-256, SHA-384, SHA-512 and HMAC with a raw key`,
    "NotSupportedError",
  );
}

function digest(hash: string, data: BufferSource, key?: Uint8Array): ArrayBuffer {
  return native.digest(hash, bytesOf(data), key)?.buffer ?? unsupported(hash);
}

const subtle = {
  digest: async (algorithm: Named, data: BufferSource): Promise<ArrayBuffer> => digest(nameOf(algorithm), data),

  async importKey(format: string, bytes: BufferSource, algorithm: Named): Promise<HmacKey> {
    if (format !== "raw" || typeof algorithm !== "object" || nameOf(algorithm) !== "HMAC")
      unsupported(`a ${format} ${nameOf(algorithm)} key`);
    const key: HmacKey = { type: "secret", algorithm: { name: "HMAC", hash: { name: nameOf(algorithm.hash) } } };
    material.set(key, bytesOf(bytes).slice());
    return key;
  },

  async sign(algorithm: Named, key: HmacKey, data: BufferSource): Promise<ArrayBuffer> {
    if (nameOf(algorithm) !== "HMAC") unsupported(nameOf(algorithm));
    return digest(key.algorithm.hash.name, data, material.get(key) ?? unsupported("a key that importKey did not make"));
  },

  async verify(algorithm: Named, key: HmacKey, signature: BufferSource, data: BufferSource): Promise<boolean> {
    const expected = new Uint8Array(await subtle.sign(algorithm, key, data));
    const given = bytesOf(signature);
    // Every byte is compared, so the time taken does not tell where they differ.
    let difference = expected.length ^ given.length;
    for (const [index, byte] of expected.entries()) difference |= byte ^ (given[index] ?? 0);
    return difference === 0;
  },
};

export const crypto = {
  subtle,

  getRandomValues<T extends ArrayBufferView<ArrayBuffer>>(array: T): T {
    if (array.byteLength > 65536) throw new DOMException("at most 65536 random bytes at a time", "QuotaExceededError");
    bytesOf(array).set(native.randomBytes(array.byteLength));
    return array;
  },

  randomUUID(): string {
    const hex = native.randomBytes(16).toHex();
    const variant = "89ab"[Number.parseInt(hex.charAt(16), 16) % 4];
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-${variant}${hex.slice(17, 20)}-${hex.slice(20)}`;
  },
};
