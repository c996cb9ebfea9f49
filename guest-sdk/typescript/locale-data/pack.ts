// Packs the locale data into one block of deflated scripts, of which a plugin inflates only those that it uses.
import { deflateRawSync } from "node:zlib";
import { fileOf, LOCALES, SERVICES, scriptOf, zonesScript } from "./files.ts";

export interface Pack {
  bytes: Buffer;
  files: Record<string, string>;
  places: Record<string, [start: number, length: number]>;
}

export function pack(): Pack {
  const files = Object.fromEntries(LOCALES.map((locale) => [locale, fileOf(locale)]));
  const scripts = new Map([["DateTimeFormat/zones", zonesScript()]]);
  for (const file of new Set(Object.values(files))) {
    for (const service of SERVICES) scripts.set(`${service}/${file}`, scriptOf(service, file));
  }
  const places: Pack["places"] = {};
  const parts: Buffer[] = [];
  let start = 0;
  for (const [name, script] of scripts) {
    const part = deflateRawSync(script);
    places[name] = [start, part.length];
    parts.push(part);
    start += part.length;
  }
  return { bytes: Buffer.concat(parts), files, places };
}
