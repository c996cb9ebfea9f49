// Evaluates one expression, in toolbay or in Node, and shows its value in a form that can be compared.
const hex = (bytes) => Array.from(new Uint8Array(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");

function show(value, depth = 0) {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return "function";
  if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
  if (depth > 8) return "…";
  const kind = Object.prototype.toString.call(value).slice(8, -1);
  if (value instanceof Error) return `${kind} ${value.name}`;
  if (value instanceof Date) return `Date ${value.getTime()}`;
  if (value instanceof ArrayBuffer) return `ArrayBuffer ${hex(value)}`;
  if (value instanceof RegExp) return String(value);
  const isList = Array.isArray(value) || ArrayBuffer.isView(value) || value instanceof Map || value instanceof Set;
  const items = isList ? Array.from(value) : Object.entries(value);
  return `${kind}[${items.map((item) => show(item, depth + 1))}]`;
}

/** What expressions can use beside the globals. */
const helpers = {
  hex,
  utf8: (text) => new TextEncoder().encode(text),
  sleep: (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds)),
  /** Runs the steps on the value, and gives the value. */
  after(value, steps) {
    steps(value);
    return value;
  },
  async collect(iterable) {
    const items = [];
    for await (const item of iterable) items.push(item);
    return items;
  },
  /** The public members that are missing here, of those that the caller lists. */
  missing: (object, names) => names.split(" ").filter((name) => !(name in object)),
  hmacKey: (usages = ["sign", "verify"], hash = "SHA-256") =>
    crypto.subtle.importKey("raw", helpers.utf8("key"), { name: "HMAC", hash }, false, usages),
  day: new Date(1772636767089),
};

async function run({ expression, base }) {
  const AsyncFunction = (async () => {}).constructor;
  try {
    const evaluate = new AsyncFunction("base", ...Object.keys(helpers), `return (${expression})`);
    return { value: show(await evaluate(base, ...Object.values(helpers))) };
  } catch (error) {
    return { threw: String(error?.name), message: String(error?.message) };
  }
}

// toolbay loads what a bundle names at build time, and anything else in each call.
const libraries = () => [fetch, Blob, ReadableStream, AbortController, structuredClone, Intl];
const services =
  "DateTimeFormat NumberFormat PluralRules RelativeTimeFormat ListFormat DisplayNames Segmenter timeZone";

export default { libraries, services, tools: { run: { description: "Evaluate an expression", run } } };
