// What a bundle's exports mean: a plugin of many tools, or a function that is one.
import type { Context, Guard, JsonSchema, Needs, Prompt, Resource, Tool } from "../sdk/toolbay.ts";
import { CallContext } from "./context.ts";
import { type GuardForm, guardForm } from "./guards.ts";
import { type Items, itemsOf } from "./items.ts";
import { fromJson, toJson } from "./json.ts";
import { native } from "./native.ts";
import { jsonSchemaOf, standardOf, valueOrThrow, warmUp } from "./schemas.ts";
import { withTrace } from "./stack.ts";

type Values = Record<string, unknown>;

export interface Form {
  configSchema?: JsonSchema;
  secrets?: string[];
  /** `config` is JSON text, here and in `migrate`. */
  needs?(config: string): Needs | undefined;
  migrate?(config: string): string;
  guard?: GuardForm;
  items?: Items;
  definitions(config: Values): object[];
  /** Gives the reply's JSON. */
  call(tool: string, args: string): Promise<string>;
  /** Where what a handler throws is a result, and no failure: that result's JSON. */
  replyToError?(error: unknown): string;
  /** Does, ahead of the snapshot, what each call would otherwise do again. */
  warmUp?(): Promise<void>;
}

type Tools = Record<string, Tool>;

interface Plugin {
  config?: unknown;
  secrets?: unknown;
  needs?(config: Values): Needs;
  migrate?(config: Values): unknown;
  tools?: Tools | ((config: Values) => Tools);
  prompts?: Record<string, Prompt>;
  resources?: Record<string, Resource>;
}

const NEEDS = ["origins", "documentOrigins", "tools", "secrets"];

function isPlugin(value: unknown): value is Plugin {
  const { tools, prompts, resources } = (value ?? {}) as Plugin;
  return ["object", "function"].includes(typeof (tools ?? prompts ?? resources));
}

const readConfig = (): Values => fromJson(native.config());

/** A piece is a named export, and a CommonJS module's exports arrive inside the default one. */
function findPlugin(exports: Values): Plugin {
  const plugin = [exports.default, ...Object.values(exports), ...Object.values(exports.default ?? {})].find(isPlugin);
  if (!plugin)
    throw new TypeError("the entry file must `export default definePlugin({ tools })`, or export a `createPiece()`");
  const { tools, prompts, resources } = plugin;
  if (typeof tools !== "function" && Object.keys({ ...tools, ...prompts, ...resources }).length === 0)
    throw new TypeError("the plugin has no tools");
  return plugin;
}

function declaredSecrets({ secrets = [] }: Plugin): string[] {
  if (Array.isArray(secrets) && secrets.every((name) => typeof name === "string")) return secrets;
  throw new TypeError("the plugin's `secrets` must be a list of names");
}

/** A promise or a list would be read as an object with nothing in it. */
function objectFrom<T>(member: string, returned: T): T & object {
  if (typeof returned !== "object" || returned === null || Array.isArray(returned) || returned instanceof Promise)
    throw new TypeError(`\`${member}\` must return an object, and cannot be async`);
  return returned;
}

function checkedNeeds(needs: Needs): Needs {
  for (const [kind, list] of Object.entries(objectFrom("needs", needs))) {
    if (!NEEDS.includes(kind)) throw new TypeError(`\`needs\` gave \`${kind}\`, and can give ${NEEDS.join(", ")}`);
    if (list !== undefined && !Array.isArray(list)) throw new TypeError(`\`${kind}\` of \`needs\` must be a list`);
  }
  return needs;
}

function definitionsOf(tools: Tools): { name: string; inputSchema: JsonSchema }[] {
  return Object.entries(tools).map(([name, tool]) => {
    if (typeof tool?.run !== "function") throw new TypeError(`the tool \`${name}\` needs a \`run\` function`);
    const declared = jsonSchemaOf(tool.input, "input");
    const inputSchema = declared === undefined ? { type: "object" } : declared;
    const { title, description, annotations, meta } = tool;
    const outputSchema = jsonSchemaOf(tool.output, "output");
    return { name, title, description, annotations, inputSchema, outputSchema, _meta: meta };
  });
}

export function pluginForm(exports: Values): Form {
  const { guard } = (exports.default ?? {}) as { guard?: Guard<unknown> };
  if (guard && !isPlugin(exports.default)) return guardForm(guard);
  const plugin = findPlugin(exports);
  const { tools = {} } = plugin;
  const fixedDefinitions = typeof tools === "object" ? definitionsOf(tools) : undefined;
  const toolsFor = (config: () => Values): Tools =>
    typeof tools === "object" ? tools : objectFrom("tools", tools(config()));
  const configValidator = standardOf(plugin.config);
  const parseConfig = (config: Values): Values => {
    if (!configValidator) return config;
    const checked = configValidator.validate(config);
    if (checked instanceof Promise) {
      checked.catch(() => {});
      throw Object.assign(new TypeError("a check of the config's schema threw, or is async"), {
        code: "invalid_config",
      });
    }
    return valueOrThrow(checked, "invalid_config");
  };
  const parsedConfig = (): Values => parseConfig(readConfig());
  return {
    configSchema: jsonSchemaOf(plugin.config, "input"),
    secrets: declaredSecrets(plugin),
    items: itemsOf(plugin, (input) => new CallContext(input, parsedConfig)),
    needs: (config) => plugin.needs && checkedNeeds(plugin.needs(parseConfig(fromJson(config)))),
    migrate(config): string {
      if (!plugin.migrate) return config;
      const migrated = toJson(objectFrom("migrate", plugin.migrate(fromJson(config))), "the config");
      // Writing it again could round a number.
      return migrated === toJson(fromJson(config)) ? config : migrated;
    },
    definitions(config): object[] {
      const parsed = parseConfig(config);
      return fixedDefinitions ?? definitionsOf(toolsFor(() => parsed));
    },
    async call(name, text): Promise<string> {
      const tool = toolsFor(parsedConfig)[name];
      if (!tool?.run) throw new TypeError(`the plugin has no tool \`${name}\``);
      let args = fromJson<Values>(text);
      const validator = standardOf(tool.input);
      if (validator) args = valueOrThrow(await validator.validate(args), "invalid_arguments");
      const output = await tool.run(args, new CallContext(text, parsedConfig));
      return toJson(output, "the result");
    },
    async warmUp(): Promise<void> {
      for (const { name, inputSchema } of fixedDefinitions ?? []) {
        const validator = standardOf((tools as Tools)[name]?.input);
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
