// A plugin's prompts and resources.
import type { Completions, Context, Prompt, Resource } from "../sdk/toolbay.ts";
import { fromJson, toJson } from "./json.ts";

export type ItemRequest = "get" | "read" | "completePrompt" | "completeTemplate";

type Strings = Record<string, string>;

export interface Items {
  /** The members that it adds to the listing. */
  listing: object;
  /** `input` is a URI for `read`, and otherwise JSON. Gives the result's JSON. */
  serve(kind: ItemRequest, name: string, input: string): Promise<string>;
}

const MAX_COMPLETIONS = 100;
const VARIABLE = /\{(\+?)(\w+)\}/g;

const notFound = (uri: string): Error => Object.assign(new Error(`there is nothing at ${uri}`), { code: "not_found" });
const isTemplate = ({ uri }: Resource): boolean => uri.includes("{");

function promptRow([name, prompt]: [string, Prompt]): object {
  if (typeof prompt?.get !== "function") throw new TypeError(`the prompt \`${name}\` needs a \`get\` function`);
  const { title, description } = prompt;
  const declared = Object.entries(prompt.arguments ?? {}).map(([name, argument]) => ({ name, ...argument }));
  return { definition: { name, title, description, arguments: declared } };
}

function resourceRow([name, resource]: [string, Resource]): object {
  const { uri, title, description, mimeType, meta } = resource;
  if (/[{}]/.test(uri.replace(VARIABLE, "")))
    throw new TypeError(`in the \`uri\` of \`${name}\`, a variable must be written {name} or {+name}`);
  const place = isTemplate(resource) ? { uriTemplate: uri } : { uri };
  return { definition: { name, ...place, title, description, mimeType, _meta: meta } };
}

/** Gives nothing when the URI is not of that template. */
function variablesIn(uri: string, template: string): Strings | undefined {
  const parts = template.split(VARIABLE);
  const names = parts.filter((_, index) => index % 3 === 2);
  const piece = (part: string, index: number): string =>
    [part.replace(/\W/g, "\\$&"), part ? "(.*)" : "([^/?#]*)", ""][index % 3] as string;
  const values = new RegExp(`^${parts.map(piece).join("")}$`).exec(uri)?.slice(1);
  try {
    return values && Object.fromEntries(names.map((name, index) => [name, decodeURIComponent(values[index] ?? "")]));
  } catch {
    // It has a stray percent sign.
    return undefined;
  }
}

async function read(resource: Resource | undefined, uri: string, ctx: Context): Promise<object> {
  const variables = resource && variablesIn(uri, resource.uri);
  const content = variables && (await resource.read(variables, ctx));
  if (content === undefined) throw notFound(uri);
  if (typeof content !== "string" && !(content instanceof Uint8Array))
    throw new TypeError("a resource's `read` must give text, a Uint8Array or undefined");
  const body = typeof content === "string" ? { text: content } : { blob: content.toBase64() };
  return { contents: [{ uri, mimeType: resource?.mimeType, ...body, _meta: resource?.meta }] };
}

async function get(prompt: Prompt, args: Strings, ctx: Context): Promise<object> {
  const given = await prompt.get(args, ctx);
  if (typeof given !== "string" && !Array.isArray(given))
    throw new TypeError("a prompt's `get` must give text, or a list of messages");
  const messages = typeof given === "string" ? [{ role: "user", content: given }] : given;
  if (!messages.every((message) => ["user", "assistant"].includes(message?.role) && message.content != null))
    throw new TypeError("each of a prompt's messages needs a `content`, and the `role` user or assistant");
  const asBlock = (content: unknown): unknown =>
    typeof content === "string" ? { type: "text", text: content } : content;
  return { messages: messages.map(({ role, content }) => ({ role, content: asBlock(content) })) };
}

async function complete(completions: Completions | undefined, request: string, ctx: Context): Promise<object> {
  const { argument, context } = fromJson<{
    argument: { name: string; value: string };
    context?: { arguments?: Strings };
  }>(request);
  const suggest = completions && Object.hasOwn(completions, argument.name) ? completions[argument.name] : undefined;
  const values = (await suggest?.(argument.value, context?.arguments ?? {}, ctx)) ?? [];
  return {
    completion: {
      values: values.slice(0, MAX_COMPLETIONS),
      total: values.length,
      hasMore: values.length > MAX_COMPLETIONS,
    },
  };
}

export function itemsOf(
  { prompts = {}, resources = {} }: { prompts?: Record<string, Prompt>; resources?: Record<string, Resource> },
  contextFor: (input: string) => Context,
): Items | undefined {
  const all = Object.entries(resources);
  if (all.length + Object.keys(prompts).length === 0) return undefined;
  for (const [name, resource] of all) {
    if (typeof resource?.uri !== "string" || typeof resource.read !== "function")
      throw new TypeError(`the resource \`${name}\` needs a \`uri\` and a \`read\` function`);
  }
  const rows = (areTemplates: boolean): object[] | undefined =>
    all.length > 0 ? all.filter(([, resource]) => isTemplate(resource) === areTemplates).map(resourceRow) : undefined;
  return {
    listing: { prompts: Object.entries(prompts).map(promptRow), resources: rows(false), resourceTemplates: rows(true) },
    async serve(kind, name, input) {
      const ctx = contextFor(kind === "read" ? toJson({ uri: input }) : input);
      const answers = {
        get: () => get(prompts[name] as Prompt, fromJson(input), ctx),
        read: () => read(Object.hasOwn(resources, name) ? resources[name] : undefined, input, ctx),
        completePrompt: () => complete(prompts[name]?.complete, input, ctx),
        completeTemplate: () => complete(resources[name]?.complete, input, ctx),
      };
      return toJson(await answers[kind](), "the result");
    },
  };
}
