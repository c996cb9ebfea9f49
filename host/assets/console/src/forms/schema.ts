// Every form is made from a JSON Schema: a tool's or a source's own, or one of ours from builders.tsx.
import type { ComponentType } from "react";
import { isNumber, isObject, isSame, type JsonObject, memberOf } from "../api/json.ts";

export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  $ref?: string;
  nullable?: boolean;
  /** It is masked, and never kept in the browser's storage. */
  writeOnly?: boolean;
  /** Only our own schemas have it, as JSON cannot give a function. */
  own?: () => Own;
}

export interface Own {
  view?: ComponentType<FieldProps>;
  isRequired?: boolean;
  /** For an object: `open` and `row` need no click to add it, and `folded` hides behind its title while it is empty. */
  layout?: "open" | "row" | "folded";
  /** The members that are kept as they are, with no field. */
  hidden?: string[];
  /** What one item of a list or a map is called. */
  noun?: string;
}

export interface FieldProps {
  schema: Schema;
  label: string;
  /** Where its value is in the form's, as a JSON pointer. */
  pointer: string;
  isRequired: boolean;
  value: unknown;
  set: (value: unknown) => void;
}

export function isOwn(schema: Schema): boolean {
  return typeof schema.own === "function";
}

export function ownOf(schema: Schema): Own {
  return (isOwn(schema) && schema.own?.()) || {};
}

export function below(pointer: string, step: string | number): string {
  return `${pointer}/${`${step}`.replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

function referredTo(reference: string, root: Schema): unknown {
  if (!/^#(\/|$)/.test(reference)) return {};
  const steps = reference
    .split("/")
    .slice(1)
    .map((step) => decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"));
  return steps.reduce<unknown>((part, step) => (Array.isArray(part) ? part[Number(step)] : memberOf(part, step)), root);
}

function merged(base: Schema, over: Schema): Schema {
  const whole = { ...base, ...over };
  if (base.properties && over.properties) {
    const inBoth = Object.keys(base.properties).filter((name) => memberOf(over.properties, name));
    const joined = inBoth.map((name) => [name, { allOf: [base.properties?.[name], over.properties?.[name]] }]);
    whole.properties = { ...base.properties, ...over.properties, ...Object.fromEntries(joined) };
  }
  if (base.required && over.required) whole.required = [...base.required, ...over.required];
  return whole;
}

/**
 * The schema with its references followed, its `allOf` merged and `null` left out, as a form leaves a value out
 * instead. It then has at most one `type`, or else `anyOf` with real alternatives.
 */
export function plain(given: unknown, root: Schema, within: unknown[] = []): Schema {
  if (!isObject(given) || within.includes(given)) return {};
  const inner = (part: unknown): Schema => plain(part, root, [...within, given]);
  const { $ref, allOf = [], anyOf, oneOf, ...rest } = given as Schema;
  const parts = [...($ref ? [referredTo($ref, root)] : []), ...allOf];
  const schema: Schema = [...parts.map(inner), rest].reduce(merged, {});
  if ("const" in schema) return { ...schema, enum: [schema.const] };

  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  const alternatives = (oneOf ?? anyOf ?? []).map(inner);
  if ([schema, ...alternatives].some(({ type }) => [type].flat().includes("null"))) schema.nullable = true;
  const branches = alternatives.filter((branch) => branch.type !== "null" || isOwn(schema));
  const { anyOf: _, ...common } = schema;
  if (branches.length === 1) return merged(branches[0] as Schema, common);
  if (branches.length > 1 && branches.every((branch) => branch.enum)) {
    return { ...common, enum: branches.flatMap((branch) => branch.enum ?? []) };
  }
  if (branches.some((branch) => branch.type || branch.anyOf)) {
    const { title: _title, description: _description, type: _type, ...shared } = common;
    const inherited = types.length === 1 ? { ...shared, type: types[0] } : shared;
    return {
      title: schema.title,
      description: schema.description,
      anyOf: branches.map((branch) => merged(inherited, branch)),
    };
  }
  if (types.length > 1 && !schema.enum) {
    const { title, description, ...shared } = common;
    return { title, description, anyOf: types.map((type) => ({ ...shared, type })) };
  }
  const implied = (schema.properties && "object") || (schema.items && "array") || undefined;
  return { ...schema, type: types[0] ?? (schema.type === "null" ? "null" : implied) };
}

/** What a value may be where its schema says nothing. */
const ANYTHING: Schema[] = ["string", "number", "boolean", "array", "object"].map((type) => ({ type }));

export function alternativesOf(schema: Schema): Schema[] | undefined {
  if (schema.enum) return undefined;
  return schema.anyOf ?? (schema.type ? undefined : ANYTHING);
}

export function fits(schema: Schema, value: unknown): boolean {
  if (schema.enum) return schema.enum.some((choice) => isSame(choice, value));
  if (schema.anyOf) return schema.anyOf.some((branch) => fits(branch, value));
  if (isUnfinished(value)) return true;
  if (schema.type === "number" || schema.type === "integer") return isNumber(value);
  if (schema.type === "array") return Array.isArray(value);
  if (schema.type !== "object") return schema.type === undefined || typeof value === schema.type;
  const constants = Object.entries(constantsOf(schema));
  return isObject(value) && constants.every(([name, constant]) => isSame(memberOf(value, name), constant));
}

/** Of those that fit, the first that declares all the value's members, or else the first. */
export function bestFit(alternatives: Schema[], value: unknown): Schema | undefined {
  const fitting = alternatives.filter((alternative) => value !== undefined && fits(alternative, value));
  const names = isObject(value) ? Object.keys(value) : [];
  return fitting.find(({ properties }) => names.every((name) => memberOf(properties, name))) ?? fitting[0];
}

/** The members that tell one alternative from the others. */
export function constantsOf(schema: Schema): JsonObject {
  const onlyChoice = (member: Schema): unknown =>
    member.const ?? (member.enum?.length === 1 ? member.enum[0] : undefined);
  const members = Object.entries(schema.properties ?? {}).filter(([name]) => schema.required?.includes(name));
  return Object.fromEntries(
    members.map(([name, member]) => [name, onlyChoice(member)]).filter(([, constant]) => constant !== undefined),
  );
}

export function schemaOfMember(schema: Schema, name: string): Schema {
  const declared = memberOf(schema.properties, name) ?? schema.additionalProperties;
  return isObject(declared) ? declared : {};
}

/** Text that is not yet a value. It stands in the form's value, so that it is kept like any other work. */
export interface Unfinished {
  "\0text": string;
  fault: string;
}

export function unfinished(text: string, fault: string): Unfinished {
  return { "\0text": text, fault };
}

export function isUnfinished(value: unknown): value is Unfinished {
  return memberOf(value, "\0text") !== undefined;
}

/** Holds the place of an item that has been added, and not filled in. */
export const BLANK = unfinished("", "Fill this in, or remove it.");

const DROPPED = unfinished("", "This secret was not kept. Type it again.");

const hasSecrets = (schema: Schema): boolean => JSON.stringify(schema).includes('"writeOnly":true');

export function withoutSecrets(given: Schema, value: unknown, root: Schema = given): unknown {
  const general = plain(given, root);
  const schema = bestFit(general.anyOf ?? [], value) ?? general;
  if (value === undefined || value instanceof File) return undefined;
  if (schema.writeOnly) return DROPPED;
  // Until JSON can be parsed, nothing says which part of it is the secret.
  const isUnparsed = isUnfinished(value) && value["\0text"] !== "";
  if (isUnparsed && schema.type === "object" && hasSecrets(root)) return DROPPED;
  if (Array.isArray(value)) return value.map((item) => withoutSecrets(schema.items ?? {}, item, root));
  if (!isObject(value) || isUnfinished(value) || schema.type !== "object") return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, member]) => [name, withoutSecrets(schemaOfMember(schema, name), member, root)]),
  );
}
