// The configs of the built-in sources, as they are added and as they are changed.
import type { JsonObject } from "../../api/json.ts";
import type { Model } from "../../api/types.ts";
import {
  choice,
  code,
  flag,
  foreign,
  formOf,
  group,
  inARow,
  lines,
  list,
  map,
  prose,
  required,
  text,
  usually,
  whole,
  withOwn,
} from "../../forms/builders.tsx";
import type { Schema } from "../../forms/schema.ts";
import { ConnectorConfig } from "./operations.tsx";
import { HEADERS } from "./settings.ts";
import { SkillConfig } from "./skill-folder.tsx";

export const REMOTE_SERVER = formOf<JsonObject>({
  url: required(text("URL", "The server's endpoint, such as https://mcp.example.com/mcp.")),
  authHeader: text("Header for the secret", "Without one, the secret is sent as a bearer token."),
  headers: HEADERS,
});

export const NPM_SERVER = formOf<JsonObject>({
  package: required(
    group<Model<"NpmPackage">>("", {
      registry: false,
      name: required(text("Package", "Such as @modelcontextprotocol/server-github.")),
      version: text("Version", "Without one, it is the latest."),
      bin: text("Command", "For a package that has several."),
    }),
  ),
  stateless: flag(
    "It keeps nothing between calls",
    "Each call runs in a fresh copy. Run any other server with the command toolbay bridge, and add it by its URL.",
  ),
  args: list("Arguments", "Word", { type: "string" }),
  env: map(
    "Variables",
    "variable",
    text(""),
    "Each secret becomes a variable too. In a value, {NAME} stands for the secret of that name.",
  ),
  userSecrets: lines("Secrets that each caller gives"),
});

export const CONNECTOR = withOwn(
  formOf<JsonObject>({
    documentUrl: text("URL of the description", "In place of a file. It is fetched again every five minutes."),
    baseUrl: text("Base URL", "Takes the place of the description's servers."),
    headers: HEADERS,
    include: lines("Only these tags, paths or operations"),
  }),
  { view: ConnectorConfig },
);

export const GRAPHQL = formOf<JsonObject>({
  url: required(text("URL", "The API's endpoint.")),
  include: lines("Only these fields", "Query and Mutation stand for all of their kind."),
  fixedSelections: flag("Callers cannot choose their own selections"),
  schema: prose("Schema", "As SDL. Without it, the endpoint is introspected."),
  headers: HEADERS,
});

const REMOTE_AGENT_FIELDS = {
  url: text("URL", "An A2A agent, or its card."),
  description: text("Description", "When to use this agent."),
};

const HOSTED_AGENT_FIELDS = {
  description: text("Description", "When to use this agent."),
  instructions: prose("Instructions"),
  tools: lines("Its tools"),
  skills: lines("Its skills"),
  model: text("Model", "In place of the host's default."),
  maxSteps: usually(whole("Most steps"), 10),
};

export const REMOTE_AGENT = formOf<JsonObject>({ ...REMOTE_AGENT_FIELDS, url: required(REMOTE_AGENT_FIELDS.url) });
export const HOSTED_AGENT = formOf<JsonObject>({
  ...HOSTED_AGENT_FIELDS,
  instructions: required(HOSTED_AGENT_FIELDS.instructions),
});

export const SKILL = withOwn(
  formOf<JsonObject>({
    description: text("Description", "When an agent should load it. The front matter can give this instead."),
    content: required(code("SKILL.md", "text")),
  }),
  { view: SkillConfig },
);

const ARGUMENT = formOf<JsonObject>({
  type: choice("Type", ["string", "number", "integer", "boolean", "array", "object"]),
  description: text("What it means"),
});

export const FUNCTION = formOf<JsonObject>({
  description: text("Description", "What a model is told about it."),
  source: required(code("Code", "typescript")),
  inputSchema: withOwn(
    group("Arguments", {
      type: required(choice("Given as", ["object"])),
      properties: map("Their names", "argument", inARow(ARGUMENT)),
      required: lines("Those that are needed"),
    }),
    { layout: undefined },
  ),
});

const BUILT_IN: Record<string, Schema> = {
  mcp: REMOTE_SERVER,
  connector: CONNECTOR,
  "zap-service": CONNECTOR,
  graphql: GRAPHQL,
  agent: formOf<JsonObject>({ ...REMOTE_AGENT_FIELDS, ...HOSTED_AGENT_FIELDS }),
  skill: SKILL,
  function: FUNCTION,
};

export function configOf(source: string, declared: Schema, isPackage = false): Schema {
  if (source === "mcp" && isPackage) return NPM_SERVER;
  return (Object.hasOwn(BUILT_IN, source) && BUILT_IN[source]) || foreign("Config", declared, "config");
}
