import { parseJson } from "../api/json.ts";
import { unfinished } from "./schema.ts";

/** Takes a number as people write it, such as `.5` or `+3`, and keeps all its digits. */
export function numberIn(text: string, isWhole: boolean): unknown {
  if (!text.trim()) return undefined;
  const parts = /^([+-]?)(?=\.?\d)0*(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i.exec(text.trim());
  const [, sign, whole, fraction, exponent = ""] = parts ?? [];
  const json = `${sign === "-" ? "-" : ""}${whole || "0"}${fraction ? `.${fraction}` : ""}${exponent}`;
  if (parts && (!isWhole || Number.isInteger(Number(json)))) return parseJson(json);
  return unfinished(text, isWhole ? "Give a whole number, such as 12." : "Give a number, such as 0.5.");
}
