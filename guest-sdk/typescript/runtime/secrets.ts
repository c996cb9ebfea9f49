// A script holds only a placeholder for each secret, and what is computed from a placeholder is worthless.
import { native } from "./native.ts";

export function refuseSecretIn(bytes: Uint8Array, use: string): void {
  const name = native.secretIn(bytes);
  if (name === undefined) return;
  throw new TypeError(
    `the secret \`${name}\` cannot ${use}: a plugin holds only its placeholder, ` +
      "which the host swaps in a header, a query or Basic credentials",
  );
}
