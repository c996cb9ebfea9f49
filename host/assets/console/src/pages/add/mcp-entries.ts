// From a chat client's mcp.json to the forms that would add its servers.
import { type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import { asText, isObject, type JsonObject, memberOf } from "../../api/json.ts";
import type { Model } from "../../api/types.ts";
import { BLANK } from "../../forms/schema.ts";
import type { NewInstall } from "./added.tsx";

/** As in `MAX_TOKENS=100` or `AUTH_MODE=oauth`. */
const PLAIN_SETTING = /^(\d{0,7}|[a-z]{0,7})$/;
const NAME_OF_A_KEY = /auth|token|key|secret|passw|credential|cookie|signature|(^|_)pat$/i;
const VARIABLE = /\$\{(?:(?:env|input):)?([\w.-]+)(?::-([^}]*))?\}|\$([A-Z_][A-Z0-9_]+)\b/g;
const PASSWORD_IN_URL = /(?<=:\/\/[^\s:@/]*:)[^\s@/{]+(?=@)/g;
const READ_FIELDS = ["type", "transport", "url", "serverUrl", "httpUrl", "headers", "command", "args", "env"];

export type Entry = { name: string; unread: string[] } & (
  | { kind: "url" | "npm"; form: NewInstall }
  | { kind: "bridge"; command: string }
);

export function entriesIn(text: string): Entry[] {
  const errors: ParseError[] = [];
  const whole: unknown = parse(text, errors, { allowTrailingComma: true });
  if (errors[0]) {
    const line = text.slice(0, errors[0].offset).split("\n").length;
    throw new Error(`The file is not JSON: ${printParseErrorCode(errors[0].error)} on line ${line}.`);
  }
  // VS Code's settings.json has it all under `mcp`.
  const file = memberOf(whole, "mcp") ?? whole;
  const [servers, ...more] = ["mcpServers", "servers"].map((name) => memberOf(file, name)).filter(isObject);
  if (!servers || more.length > 0)
    throw new Error("The file needs one object of servers, under `mcpServers` or under `servers`.");
  return Object.entries(servers).map(([name, entry]) => entryOf(name, isObject(entry) ? entry : {}));
}

function entryOf(name: string, entry: JsonObject): Entry {
  const common = { name, unread: Object.keys(entry).filter((field) => !READ_FIELDS.includes(field)) };
  const slug =
    name
      .toLowerCase()
      .split(/[^a-z0-9]+/)
      .filter(Boolean)
      .join("-") || undefined;
  const secrets = new Secrets();
  const url = entry.url ?? entry.serverUrl ?? entry.httpUrl;
  if (typeof url === "string") {
    const headers = Object.entries(isObject(entry.headers) ? entry.headers : {}).map(([header, value]) => [
      header,
      secrets.takeFrom(header, asText(value)),
    ]);
    const withoutKeys = secrets
      .withoutVariables(url)
      .replace(
        /([?&]([^=&]+)=)([^&#]+)/g,
        (_, start, parameter, value) => start + secrets.takeFrom(parameter, value, decodeURIComponent),
      );
    const config = { url: withoutKeys, headers: headers.length > 0 ? Object.fromEntries(headers) : undefined };
    return { ...common, kind: "url", form: { name: slug, config, secrets: secrets.all() } as NewInstall };
  }

  const words = [entry.command ?? "", ...(Array.isArray(entry.args) ? entry.args : [])].map(asText);
  const launched = launchedBy(words);
  if (!launched) return { ...common, kind: "bridge", command: words[0] ?? "" };
  const env = Object.entries(isObject(entry.env) ? entry.env : {}).map(([variable, value]) => [
    variable,
    secrets.takeFrom(variable, asText(value)),
  ]);
  const args = launched.args.map((word, index) => {
    // As in `--token=value`, or a header's `Name: value`.
    const [, option, joint, value] = /^([\w-]+)(=|: ?)(?!\/\/)(.*)$/.exec(word) ?? [];
    const before = launched.args[index - 1] ?? "";
    return option && value
      ? option + joint + secrets.takeFrom(option, value)
      : secrets.takeFrom(before.startsWith("--") && !word.startsWith("-") ? before : "", word);
  });
  const config = {
    package: launched.package,
    args: args.length > 0 ? args : undefined,
    env: env.length > 0 ? Object.fromEntries(env) : undefined,
  };
  return { ...common, kind: "npm", form: { name: slug, config, secrets: secrets.all() } as NewInstall };
}

/** Gathers the keys that are taken out of one server's settings. */
class Secrets {
  readonly #values = new Map<string, unknown>();

  /** A browser knows no variable's value, so each that has no plain default becomes a secret for the user to fill in. */
  withoutVariables(text: string): string {
    return text.replace(VARIABLE, (_, braced?: string, usual?: string, bare = "") => {
      const name = braced ?? bare;
      return usual && !NAME_OF_A_KEY.test(name) ? usual : this.#add(name, BLANK);
    });
  }

  takeFrom(name: string, given: string, decode = (value: string): string => value): string {
    const text = this.withoutVariables(given).replace(PASSWORD_IN_URL, (password) => this.#add("password", password));
    const [, scheme = "", value = ""] = /^((?:Bearer|Basic|Token) +)?(.*)$/is.exec(text) ?? [];
    const isKey = NAME_OF_A_KEY.test(name) && !PLAIN_SETTING.test(value) && !/\{\w+\}/.test(value);
    return isKey ? scheme + this.#add(name, decode(value)) : text;
  }

  all(): JsonObject | undefined {
    return this.#values.size > 0 ? Object.fromEntries(this.#values) : undefined;
  }

  #add(wanted: string, value: unknown): string {
    let name = wanted.replace(/^-+/, "").replace(/\W/g, "_");
    while (this.#values.has(name) && this.#values.get(name) !== value) name += "_2";
    this.#values.set(name, value);
    return `{${name}}`;
  }
}

/** Nothing for any other command, or for options that would change what is fetched. */
function launchedBy(words: string[]): { package: Model<"NpmPackage">; args: string[] } | undefined {
  const plain = (command = ""): string => command.replace(/^.*[/\\]|\..*$/g, "").toLowerCase();
  const [command, ...rest] = plain(words[0]) === "cmd" && words[1]?.toLowerCase() === "/c" ? words.slice(2) : words;
  const isDlx = ["pnpm", "yarn"].includes(plain(command)) && rest[0] === "dlx";
  if (!isDlx && !["npx", "bunx", "pnpx"].includes(plain(command))) return undefined;
  const own = isDlx ? rest.slice(1) : rest;
  const start = own.findIndex((word) => !["-y", "--yes", "-q", "--quiet", "--silent", "--"].includes(word));
  const [, name, version] = /^((?:@[\w.~-]+\/)?\w[\w.~-]*)(?:@(.+))?$/.exec(own[start] ?? "") ?? [];
  return name ? { package: { registry: "npm", name, version }, args: own.slice(start + 1) } : undefined;
}
