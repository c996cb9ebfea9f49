// The words in which the console's own forms are written.
import type { ComponentType } from "react";
import { CodeInput, FilesInput, type Language } from "./code-input.tsx";
import { ChecksInput, FileInput, FlagInput, LastDayInput, LineInput, LinesInput, ProseInput } from "./inputs.tsx";
import { type FieldProps, type Own, ownOf, type Schema } from "./schema.ts";

/** A field for each member, so that the compiler finds the form that an addition to the API has left behind. */
export type Fields<Value> = { [Name in keyof Value]-?: Schema | false };

/** A schema, with the type of the values that it describes. */
export type Shape<Value> = Schema & { readonly describes?: Value };

function field(title: string, description: string | undefined, schema: Schema, own: Own = {}): Schema {
  return { ...schema, title, description, own: () => own };
}

export function withOwn<Value>(schema: Shape<Value>, more: Own): Shape<Value> {
  const own = { ...ownOf(schema), ...more };
  return { ...schema, own: () => own };
}

export function required(schema: Schema): Schema {
  return withOwn(schema, { isRequired: true });
}

export function usually(schema: Schema, value: unknown): Schema {
  return { ...schema, default: value };
}

/** A field that is `false` is not offered. */
export function group<Value>(
  title: string,
  fields: Fields<Value>,
  hint?: string,
  layout: Own["layout"] = "open",
): Shape<Value> {
  const offered = Object.entries(fields as Record<string, Schema | false>).filter(
    (entry): entry is [string, Schema] => entry[1] !== false,
  );
  const needed = offered.filter(([, schema]) => ownOf(schema).isRequired).map(([name]) => name);
  return field(
    title,
    hint,
    { type: "object", properties: Object.fromEntries(offered), required: needed },
    { layout, hidden: Object.keys(fields).filter((name) => fields[name as keyof Value] === false) },
  );
}

export function formOf<Value = object>(fields: NoInfer<Fields<Value>>): Shape<Value> {
  return group<Value>("", fields);
}

export function inARow(schema: Schema): Schema {
  return withOwn(schema, { layout: "row" });
}

export function folded(schema: Schema): Schema {
  return withOwn(schema, { layout: "folded" });
}

export function custom(title: string, view: ComponentType<FieldProps>, hint?: string): Schema {
  return field(title, hint, {}, { view });
}

export function text(title: string, hint?: string): Schema {
  return field(title, hint, { type: "string" }, { view: LineInput });
}

export function prose(title: string, hint?: string): Schema {
  return field(title, hint, { type: "string" }, { view: ProseInput });
}

export function secret(title: string, hint?: string): Schema {
  return field(title, hint, { type: "string", writeOnly: true });
}

export function whole(title: string, hint?: string): Schema {
  return field(title, hint, { type: "integer" });
}

export function flag(title: string, hint?: string): Schema {
  return field(title, hint, { type: "boolean" }, { view: FlagInput });
}

export function choice<Choice extends string>(title: string, choices: readonly Choice[], hint?: string): Schema {
  return field(title, hint, { enum: [...choices] });
}

export function checks<Choice extends string>(title: string, choices: readonly Choice[], hint?: string): Schema {
  return field(title, hint, { type: "array", items: { enum: [...choices] } }, { view: ChecksInput });
}

export function lines(title: string, hint?: string): Schema {
  return field(title, hint, { type: "array", items: { type: "string" } }, { view: LinesInput });
}

export function lastDay(title: string, hint?: string): Schema {
  return field(title, hint, { type: "integer" }, { view: LastDayInput });
}

export function file(title: string, hint?: string): Schema {
  return custom(title, FileInput, hint);
}

export function list(title: string, noun: string, items: Schema, hint?: string): Schema {
  return field(title, hint, { type: "array", items }, { noun });
}

export function map(title: string, noun: string, values: Schema, hint?: string): Schema {
  return field(title, hint, { type: "object", additionalProperties: values }, { noun });
}

export function code(title: string, language: Language, hint?: string): Schema {
  return field(title, hint, { type: "string" }, { view: (props) => <CodeInput {...props} language={language} /> });
}

export function files(title: string): Schema {
  return custom(title, FilesInput);
}

/** For a schema from elsewhere, as the member `at` of a form. Its references are to its own root, so they move with it. */
export function foreign(title: string, schema: Schema, at: string): Schema {
  const moved = JSON.stringify(schema).replaceAll(/(?<!\\)"\$ref":"#/g, `$&/properties/${at}`);
  return withOwn({ type: "object", ...JSON.parse(moved), title }, { layout: "open", noun: "setting" });
}
