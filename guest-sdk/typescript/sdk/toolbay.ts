/** Write a toolbay plugin, source, function or guard. This file is the whole SDK, and the host supplies it at build time. */

/** An integer of 2^53 or more is a `bigint`. */
export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

/** What a handler can reach, beside the web's globals. It is good for one call. */
export interface Context<Config = Record<string, unknown>> {
  /** The install's config. */
  readonly config: Config;
  /**
   * A placeholder for each secret. In a header, a query or Basic credentials, the host swaps it for
   * the value. The value itself never enters the sandbox.
   */
  readonly secrets: Readonly<Record<string, string>>;
  /** The placeholder of the secret that the build's `provider` names. */
  readonly auth: string | undefined;
  readonly caller: Caller;
  /** The arguments as the JSON text that came in. */
  readonly rawArguments: string;
  /** Aborts when the caller cancels. */
  readonly signal: AbortSignal;
  readonly state: State;
  readonly tools: Tools;
  progress(progress: number, total?: number, message?: string): void;
  /**
   * Asks the person behind the call. The wait is not counted against the call's time. It throws an
   * error with the `code` `cannot_ask` when their client takes no such question.
   */
  ask<const Form = unknown>(question: Question<Form>): Promise<Answer<Form>>;
}

/** It has a `form` to fill in, or a `url` to open. */
export interface Question<Form = unknown> {
  message: string;
  /** A schema of an object, whose properties are strings, numbers, booleans or enums. */
  form?: Form;
  url?: string;
}

export type Answer<Form = unknown> = { action: "accept"; content: Arguments<Form> } | { action: "decline" | "cancel" };

/** Who makes the call, as the host has proved it. */
export interface Caller {
  readonly user: string;
  readonly groups: readonly string[];
  readonly org: string;
  readonly project: string;
}

/** Small durable values, kept apart by install, calling org and credential. */
export interface State {
  get<T = Json>(key: string): Promise<T | undefined>;
  /** The value with its version, for `ifVersion`. */
  entry<T = Json>(key: string): Promise<{ value: T; version: number } | undefined>;
  /** Gives false when a condition did not hold. */
  set(
    key: string,
    value: unknown,
    options?: { ttlMs?: number; ifAbsent?: boolean; ifVersion?: number },
  ): Promise<boolean>;
  /** Gives whether a value was removed. */
  delete(key: string): Promise<boolean>;
}

/** Other tools, called as the same caller. The install needs a grant for each, in `tools`. */
export interface Tools {
  /** Gives the tool's result. A refusal or a failure throws an error that has the API's `code`. */
  call<T = unknown>(name: string, args?: object): Promise<T>;
  /** The granted tools that the caller has activated. */
  list(): Promise<{ name: string; description: string; inputSchema: Json }[]>;
}

/** A zod schema, or another that follows Standard Schema and Standard JSON Schema. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": { readonly types?: { readonly output: Output } | undefined };
}

export type JsonSchema = { readonly [keyword: string]: unknown };
export type Schema = StandardSchema | JsonSchema;

interface Scalars {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

type RequiredOf<S> = S extends { required: readonly (infer Key)[] } ? Key : never;
type Flat<T> = { [Key in keyof T]: T[Key] };

type ObjectOf<S> = S extends { properties: infer P }
  ? Flat<
      { -readonly [Key in keyof P & RequiredOf<S>]: Infer<P[Key]> } & {
        -readonly [Key in Exclude<keyof P, RequiredOf<S>>]?: Infer<P[Key]>;
      }
    >
  : Record<string, unknown>;

type OfType<S, Type> = Type extends keyof Scalars
  ? Scalars[Type]
  : Type extends "array"
    ? (S extends { items: infer Item } ? Infer<Item> : unknown)[]
    : ObjectOf<S>;

/** The type of the values that a schema accepts. */
export type Infer<S> =
  S extends StandardSchema<infer Output>
    ? Output
    : S extends { const: infer Value } | { enum: readonly (infer Value)[] }
      ? Value
      : S extends { anyOf: readonly (infer Option)[] } | { oneOf: readonly (infer Option)[] }
        ? Infer<Option>
        : S extends { type: infer Type }
          ? OfType<S, Type extends readonly (infer Each)[] ? Each : Type>
          : unknown;

export type Arguments<Input> = unknown extends Infer<Input> ? Record<string, unknown> : Infer<Input>;

export interface Tool<Input = unknown, Config = Record<string, unknown>> {
  /** What a model reads to choose this tool. */
  description: string;
  title?: string;
  /** Arguments are checked against it before `run`. Without it, any object passes. */
  input?: Input;
  /** Shown to clients as `outputSchema`. It is not enforced. */
  output?: Schema;
  annotations?: {
    readOnlyHint?: boolean;
    destructiveHint?: boolean;
    idempotentHint?: boolean;
    openWorldHint?: boolean;
  };
  /** MCP's `_meta`, such as `{ ui: { resourceUri } }` for a tool that has a view. */
  meta?: object;
  /** Its value is the call's result, as JSON. What it throws is the call's failure. */
  run(args: Arguments<Input>, ctx: Context<Config>): unknown;
}

type Strings = Record<string, string>;

/** For each argument or variable, what to suggest for the text so far. `others` are those that are filled in already. */
export type Completions<Config = Record<string, unknown>> = Record<
  string,
  (text: string, others: Strings, ctx: Context<Config>) => string[] | Promise<string[]>
>;

/** Its `content` is text, or one of MCP's blocks. */
export interface Message {
  role: "user" | "assistant";
  content: string | object;
}

export interface Prompt<Config = Record<string, unknown>> {
  description: string;
  title?: string;
  arguments?: Record<string, { description?: string; required?: boolean }>;
  complete?: Completions<Config>;
  /** Text is one message from the user. */
  get(args: Strings, ctx: Context<Config>): string | Message[] | Promise<string | Message[]>;
}

export interface Resource<Config = Record<string, unknown>> {
  /** With `{name}` for one segment, or `{+name}` for several, it is a template. */
  uri: string;
  title?: string;
  description?: string;
  mimeType?: string;
  /** MCP's `_meta`. */
  meta?: object;
  complete?: Completions<Config>;
  /** `undefined` says that there is nothing at that URI. */
  read(variables: Strings, ctx: Context<Config>): Content | Promise<Content>;
}

type Content = string | Uint8Array | undefined;

/** What an install with some config has to reach. A source is granted it, and a plugin's admin is told of it. */
export interface Needs {
  /** The APIs that it calls, each as any URL on its origin. The install's secrets may be sent there. */
  origins?: readonly string[];
  /** Places that it only reads from. They never get a secret. */
  documentOrigins?: readonly string[];
  /** The other tools that it calls. */
  tools?: readonly string[];
  /** The secrets that it reads, beside those of `secrets`. */
  secrets?: readonly string[];
}

/** What a plugin and a source both declare. */
export interface Provider<ConfigSchema> {
  /** An install's config is checked against it. */
  config?: ConfigSchema;
  /** The names in `ctx.secrets` that it reads. A caller can store their own only under one of these, or a name that the org has. */
  secrets?: readonly string[];
  /** Runs with no grants. What it throws refuses the install. */
  needs?(config: Arguments<ConfigSchema>): Needs;
  /**
   * Brings a config of any earlier version up to date, when an install moves to this one. It may
   * also get a config that is up to date already. Runs with no grants.
   */
  migrate?(config: Record<string, unknown>): Record<string, unknown>;
  prompts?: Record<string, Prompt<Arguments<ConfigSchema>>>;
  resources?: Record<string, Resource<Arguments<ConfigSchema>>>;
}

export interface Plugin<Inputs, ConfigSchema> extends Provider<ConfigSchema> {
  tools?: { [Name in keyof Inputs]: Tool<Inputs[Name], Arguments<ConfigSchema>> };
}

/** Export its value as the default. Each handler's arguments are typed from its `input`. */
export function definePlugin<const Inputs, const ConfigSchema = unknown>(
  plugin: Plugin<Inputs, ConfigSchema>,
): Plugin<Inputs, ConfigSchema> {
  return plugin;
}

export interface Source<ConfigSchema> extends Provider<ConfigSchema> {
  /** The tools of an install with this config, by name. It runs again in each call, and cannot be async. */
  tools(config: Arguments<ConfigSchema>): Record<string, Tool>;
}

/** As `definePlugin`, for tools that depend on the config. */
export function defineSource<const ConfigSchema = unknown>(source: Source<ConfigSchema>): Source<ConfigSchema> {
  return source;
}

/** One tool of a source. Its handler's arguments are typed from its `input`. */
export function defineTool<const Input = unknown>(tool: Tool<Input>): Tool {
  return tool as Tool;
}

export interface GuardContext<Config> {
  readonly config: Config;
  readonly caller: Caller;
  /** The listed name. */
  readonly tool: string;
}

/** `undefined` lets the value pass. The caller is told the reason of a refusal. */
export type Verdict<Value = unknown> = undefined | { change: Value } | { refuse: string };

type Check<Value, Config, Changed = Value> = (
  value: Value,
  ctx: GuardContext<Config>,
) => Verdict<Changed> | Promise<Verdict<Changed>>;

/** It sees the kinds of value for which it has a function. It runs with no grants, and what it throws refuses the call. */
export interface Guard<Config> {
  /** What it throws refuses the config. It cannot be async. */
  configure?(config: Config): void;
  arguments?: Check<Record<string, Json>, Config, object>;
  /** A tool error is a result too. */
  result?: Check<Json, Config, unknown>;
  error?: Check<{ message: string; code: string | null; data: Json }, Config>;
  progress?: Check<string, Config>;
  log?: Check<string, Config>;
}

/** Export its value as the default. */
export function defineGuard<Config = Record<string, unknown>>(guard: Guard<Config>): { guard: Guard<Config> } {
  return { guard };
}
