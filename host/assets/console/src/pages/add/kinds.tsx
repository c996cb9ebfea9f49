// Each way of adding a source: its form, and the request that the form makes.
import { type Api, NOTHING } from "../../api/client.ts";
import type { Model } from "../../api/types.ts";
import {
  type Fields,
  file,
  files,
  folded,
  formOf,
  map,
  prose,
  required,
  type Shape,
  text,
} from "../../forms/builders.tsx";
import type { Schema } from "../../forms/schema.ts";
import { confirm } from "../../ui/confirm.tsx";
import { Sentences } from "../plan.tsx";
import { type Added, addInstall, type NewInstall } from "./added.tsx";
import {
  CONNECTOR,
  configOf,
  FUNCTION,
  GRAPHQL,
  HOSTED_AGENT,
  NPM_SERVER,
  REMOTE_AGENT,
  REMOTE_SERVER,
  SKILL,
} from "./configs.tsx";
import { ALLOW, GRANTED_TOOLS, NAME, OAUTH, SECRET, SECRET_USE, SECRETS } from "./settings.ts";

export interface Kind<Value = object> {
  title: string;
  about: string;
  shape: Shape<Value>;
  blank?: Partial<Value>;
  add(api: Api, value: Value): Promise<Added>;
}

const NONE: Omit<Fields<NewInstall>, "name" | "config"> = {
  secret: false,
  secrets: false,
  allow: false,
  tools: false,
  oauth: false,
  secretUse: false,
};

function installOf(
  source: string,
  config: Schema,
  more: Partial<Fields<NewInstall>>,
): Pick<Kind<NewInstall>, "shape" | "add"> {
  return {
    shape: formOf<NewInstall>({ name: NAME, config: required(config), ...NONE, ...more }),
    add: (api, value) => addInstall(api, source, value),
  };
}

type PluginSettings = Pick<Model<"Build">, "allow" | "tools" | "secrets" | "config"> & { name: string };

const PLUGIN_SETTINGS: Omit<Fields<PluginSettings>, "name"> = {
  allow: ALLOW,
  tools: GRANTED_TOOLS,
  secrets: folded(SECRETS),
  config: folded(map("Config", "setting", {})),
};

function asPlugin({ plugin }: Model<"Built">): Added {
  return { source: "plugin", name: plugin.name };
}

async function build(api: Api, body: Model<"Build">): Promise<Added> {
  return asPlugin(await api("POST /plugins/build", { body, seen: NOTHING }));
}

const STARTER = `import { definePlugin } from "toolbay";
import { z } from "zod";

export default definePlugin({
  tools: {
    add: {
      description: "Adds two numbers",
      input: z.object({ a: z.number(), b: z.number() }),
      run: ({ a, b }) => ({ sum: a + b }),
    },
  },
});
`;

export const SERVER: Kind<NewInstall> = {
  title: "An MCP server at a URL",
  about: "A remote server, with a token or an OAuth sign-in.",
  ...installOf("mcp", REMOTE_SERVER, { secret: SECRET, secrets: folded(SECRETS), oauth: OAUTH }),
};

export const PACKAGE: Kind<NewInstall> = {
  title: "An MCP server from npm",
  about: "A package that runs in the sandbox, and never sees its secrets.",
  blank: { config: { package: { registry: "npm" } } },
  ...installOf("mcp", NPM_SERVER, { secrets: SECRETS, allow: ALLOW, secretUse: SECRET_USE }),
};

const SKILL_KIND: Kind<{ name?: string; config: Model<"SkillRequest"> }> = {
  title: "A skill",
  about: "Instructions that an agent loads when it needs them.",
  shape: formOf({ name: text("Name", "The front matter can give this instead."), config: required(SKILL) }),
  async add(api, { name, config }) {
    const { skill } = await api("POST /skills", { body: { name, ...config }, seen: NOTHING });
    return { source: "skill", name: skill.name };
  },
};

const PLUGIN: Kind<PluginSettings & { files: Record<string, string> }> = {
  title: "A plugin in TypeScript",
  about: "Tools of your own, written here and built by the host.",
  shape: formOf({ name: NAME, files: files("Code"), ...PLUGIN_SETTINGS }),
  blank: { files: { "index.ts": STARTER } },
  add: build,
};

const DESCRIBED_PLUGIN: Kind<PluginSettings & { spec: string }> = {
  title: "A plugin from a description",
  about: "The host's model writes the code, which you can then read and change.",
  shape: formOf({ name: NAME, spec: required(prose("What it is to do")), ...PLUGIN_SETTINGS }),
  add: build,
};

const COMPONENT: Kind<PluginSettings & { component: File }> = {
  title: "A component from a file",
  about: "A plugin that is compiled to WebAssembly, from any language.",
  shape: formOf({ name: NAME, component: required(file("Component")), ...PLUGIN_SETTINGS }),
  async add(api, { name, component, ...settings }) {
    const inAscii = JSON.stringify(settings).replace(
      /[^ -~]/g,
      (other) => `\\u${other.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
    return asPlugin(
      await api("PUT /plugins/authored/{name}", {
        path: { name },
        body: component,
        headers: { "x-plugin-settings": inAscii },
        seen: NOTHING,
      }),
    );
  },
};

const PULLED: Kind<PluginSettings & { oci: string }> = {
  title: "A component from a registry",
  about: "A published plugin. You see what it asks for before it is installed.",
  shape: formOf({
    name: NAME,
    oci: required(text("Reference", "Such as registry.example/team/plugin:1.0.0.")),
    ...PLUGIN_SETTINGS,
  }),
  async add(api, { name, ...request }) {
    const { oci, asks, signers, refusal } = await api("GET /packages", { query: { oci: request.oci } });
    if (refusal) throw new Error(refusal);
    const facts = {
      "It asks to reach": asks.origins,
      "It asks to call": asks.tools,
      "It asks for the secrets": asks.secrets,
      "You grant it": [...(request.allow ?? []), ...(request.tools ?? [])],
      "Signed by": signers.length > 0 ? signers : ["nobody whom you trust"],
    };
    await confirm({ question: `Install ${oci}?`, verb: "Install", detail: <Sentences of={facts} /> });
    return asPlugin(
      await api("PUT /plugins/authored/{name}", { path: { name }, body: { ...request, oci }, seen: NOTHING }),
    );
  },
};

export const KINDS: Record<string, Kind> = {
  url: SERVER,
  npm: PACKAGE,
  openapi: {
    title: "An API with an OpenAPI file",
    about: "Each operation that you choose becomes a tool.",
    ...installOf("connector", CONNECTOR, { secret: SECRET, secrets: folded(SECRETS), allow: ALLOW, oauth: OAUTH }),
  },
  graphql: {
    title: "A GraphQL endpoint",
    about: "Each query and mutation becomes a tool.",
    ...installOf("graphql", GRAPHQL, { secret: SECRET, secrets: folded(SECRETS), oauth: OAUTH }),
  },
  agent: {
    title: "A remote agent",
    about: "An agent that speaks A2A, called as one tool.",
    ...installOf("agent", REMOTE_AGENT, { secret: SECRET, allow: ALLOW }),
  },
  "hosted-agent": {
    title: "A hosted agent",
    about: "Instructions and tools, run with the host's model.",
    ...installOf("agent", HOSTED_AGENT, {}),
  },
  skill: SKILL_KIND,
  function: {
    title: "A function",
    about: "One tool, as a few lines of TypeScript.",
    blank: { config: { source: 'export default (args: { name?: string }) => ({ greeted: args.name ?? "world" });\n' } },
    ...installOf("function", FUNCTION, { secrets: folded(SECRETS), allow: ALLOW, tools: GRANTED_TOOLS }),
  },
  plugin: PLUGIN,
  described: DESCRIBED_PLUGIN,
  component: COMPONENT,
  registry: PULLED,
};

/** For a source that a team has mounted, and for services. */
export function kindOfSource(source: string, configSchema: Schema): Kind {
  return {
    title: `An install of ${source}`,
    about: "Its form is made from the config that the source declares.",
    ...installOf(source, configOf(source, configSchema), {
      secrets: SECRETS,
      allow: ALLOW,
      tools: GRANTED_TOOLS,
      oauth: OAUTH,
    }),
  };
}
