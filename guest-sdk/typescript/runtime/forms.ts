// What a bundle's exports mean: a plugin of many tools, or a function that is one.
import type { Context, JsonSchema, Tool } from "../sdk/toolbay.ts";
import { CallContext } from "./context.ts";
import { fromJson, toJson } from "./json.ts";
import { native } from "./native.ts";
import { jsonSchemaOf, type Standard, standardOf, valueOrThrow, warmUp } from "./schemas.ts";
import { withTrace } from "./stack.ts";

type Values = Record<string, unknown>;

export interface Form {
  configSchema?: JsonSchema;
  secrets?: string[];
  definitions(config: Values): object[];
  /** Gives the reply's JSON. */
  call(tool: string, args: string): Promise<string>;
  /** Where what a handler throws is a result, and no failure: that result's JSON. */
  replyToError?(error: unknown): string;
  /** Does, ahead of the snapshot, what each call would otherwise do again. */
  warmUp?(): Promise<void>;
}

interface Plugin {
  config?: unknown;
  secrets?: unknown;
  tools: Record<string, Tool>;
}

const isPlugin = (value: unknown): value is Plugin => typeof (value as Plugin | undefined)?.tools === "object";
const readConfig = (): Values => fromJson(native.config());

/** A piece is a named export, and a CommonJS module's exports arrive inside the default one. */
function findPlugin(exports: Values): Plugin {
  const plugin = [exports.default, ...Object.values(exports), ...Object.values(exports.default ?? {})].find(isPlugin);
  if (!plugin)
    throw new TypeError("the entry file must `export default definePlugin({ tools })`, or export a `createPiece()`");
  if (Object.keys(plugin.tools).length === 0) throw new TypeError("the plugin has no tools");
  return plugin;
}

function declaredSecrets({ secrets = [] }: Plugin): string[] {
  if (Array.isArray(secrets) && secrets.every((name) => typeof name === "string")) return secrets;
  throw new TypeError("the plugin's `secrets` must be a list of names");
}

export function pluginForm(exports: Values): Form {
  const plugin = findPlugin(exports);
  const definitions: object[] = [];
  const handlers = new Map<string, { tool: Tool; inputSchema: JsonSchema; validator?: Standard }>();
  for (const [name, tool] of Object.entries(plugin.tools)) {
    if (typeof tool?.run !== "function") throw new TypeError(`the tool \`${name}\` needs a \`run\` function`);
    const declared = jsonSchemaOf(tool.input, "input");
    const inputSchema = declared === undefined ? { type: "object" } : declared;
    const validator = standardOf(tool.input);
    const { title, description, annotations } = tool;
    definitions.push({
      name,
      title,
      description,
      annotations,
      inputSchema,
      outputSchema: jsonSchemaOf(tool.output, "output"),
    });
    handlers.set(name, { tool, inputSchema, validator });
  }
  const configValidator = standardOf(plugin.config);
  const parseConfig = (config: Values): Values => {
    if (!configValidator) return config;
    return valueOrThrow(configValidator.validate(config) as { value: unknown }, "invalid_config");
  };
  const parsedConfig = (): Values => parseConfig(readConfig());
  return {
    configSchema: jsonSchemaOf(plugin.config, "input"),
    secrets: declaredSecrets(plugin),
    definitions(config): object[] {
      parseConfig(config);
      return definitions;
    },
    async call(name, text): Promise<string> {
      const handler = handlers.get(name);
      if (!handler) throw new TypeError(`the plugin has no tool \`${name}\``);
      let args = fromJson<Values>(text);
      if (handler.validator) args = valueOrThrow(await handler.validator.validate(args), "invalid_arguments");
      const output = await handler.tool.run(args, new CallContext(text, parsedConfig));
      return toJson(output, "the result");
    },
    async warmUp(): Promise<void> {
      for (const { validator, inputSchema } of handlers.values()) {
        if (validator) await warmUp(validator, inputSchema);
      }
    },
  };
}

export function functionForm(exports: Values): Form {
  const run = exports.default as (args: Values, ctx: Context) => unknown;
  if (typeof run !== "function") throw new TypeError("a function's source must `export default (args, ctx) => output`");
  return {
    definitions: ({
      description = "",
      inputSchema = { type: "object", properties: { input: { type: "string" } } },
    }) => [{ name: "run", description, inputSchema }],
    async call(_, text): Promise<string> {
      const output = await run(fromJson(text), new CallContext(text, readConfig));
      return `{"ok":true,"statusCode":200,"output":${toJson(output, "the output")}}`;
    },
    replyToError: (error) => toJson({ ok: false, statusCode: 500, output: null, error: withTrace(error) }),
  };
}
