// A piece's form fields, as JSON Schema.
import type { JsonSchema } from "../toolbay.ts";

export interface Field {
  type: string;
  displayName?: string;
  description?: string;
  required?: boolean;
  defaultValue?: unknown;
  options?: { options?: { label: string; value: unknown }[] };
  properties?: Props;
  props?: Props;
}

export type Props = Record<string, Field | undefined>;

export const field =
  (type: string) =>
  (request: Omit<Field, "type"> = {}): Field => ({ ...request, type });

export const Property = {
  ShortText: field("SHORT_TEXT"),
  LongText: field("LONG_TEXT"),
  MarkDown: field("MARKDOWN"),
  Number: field("NUMBER"),
  Checkbox: field("CHECKBOX"),
  Json: field("JSON"),
  Array: field("ARRAY"),
  Object: field("OBJECT"),
  Dropdown: field("DROPDOWN"),
  StaticDropdown: field("STATIC_DROPDOWN"),
  MultiSelectDropdown: field("MULTI_SELECT_DROPDOWN"),
  StaticMultiSelectDropdown: field("STATIC_MULTI_SELECT_DROPDOWN"),
  DynamicProperties: field("DYNAMIC"),
  DateTime: field("DATE_TIME"),
  File: field("FILE"),
  Custom: field("CUSTOM"),
  Color: field("COLOR"),
};

export const PropertyType: Record<string, string> = Object.fromEntries(
  [...Object.values(Property).map((make) => make().type), "OAUTH2", "SECRET_TEXT", "BASIC_AUTH", "CUSTOM_AUTH"].map(
    (type) => [type, type],
  ),
);

function choices(field: Field): JsonSchema {
  const values = field.options?.options?.map((option) => option.value).filter((value) => value !== undefined) ?? [];
  return values.length > 0 ? { enum: [...new Set(values)] } : {};
}

function shapeOf(field: Field): JsonSchema {
  switch (field.type) {
    case "SHORT_TEXT":
    case "LONG_TEXT":
    case "COLOR":
      return { type: "string" };
    case "DATE_TIME":
      return { type: "string", format: "date-time" };
    case "NUMBER":
      return { type: "number" };
    case "CHECKBOX":
      return { type: "boolean" };
    case "OBJECT":
    case "DYNAMIC":
      return { type: "object" };
    case "ARRAY":
      return { type: "array", items: field.properties ? schemaOf(field.properties) : {} };
    case "STATIC_DROPDOWN":
      return choices(field);
    case "MULTI_SELECT_DROPDOWN":
    case "STATIC_MULTI_SELECT_DROPDOWN":
      return { type: "array", items: choices(field) };
    case "FILE":
      return {
        type: "object",
        properties: { filename: { type: "string" }, base64: { type: "string" } },
        required: ["filename", "base64"],
      };
    default:
      return {};
  }
}

function inputs(props: Props): [string, Field][] {
  return Object.entries(props).filter((entry): entry is [string, Field] => !!entry[1] && entry[1].type !== "MARKDOWN");
}

export function schemaOf(props: Props): JsonSchema {
  const describe = (field: Field): JsonSchema => {
    const labels = field.options?.options
      ?.filter(({ label, value }) => label !== value)
      .map(({ label, value }) => `${JSON.stringify(value)} is ${label}`);
    const description = [field.description || field.displayName, labels?.join(", ")].filter(Boolean).join(". ");
    return { ...shapeOf(field), title: field.displayName, description, default: field.defaultValue };
  };
  return {
    type: "object",
    properties: Object.fromEntries(inputs(props).map(([name, field]) => [name, describe(field)])),
    required: inputs(props)
      .filter(([, field]) => field.required && field.defaultValue === undefined)
      .map(([name]) => name),
  };
}

/** The values that a form would hand over. */
export function withDefaults(props: Props, given: Record<string, unknown>): Record<string, unknown> {
  const valueFor = (field: Field, value: unknown): unknown => {
    if (field.type !== "FILE" || value === undefined) return value ?? field.defaultValue;
    const { filename, base64 } = value as { filename: string; base64: string };
    return { filename, base64, data: Buffer.from(base64, "base64"), extension: filename.match(/\.([^.]+)$/)?.[1] };
  };
  return Object.fromEntries(inputs(props).map(([name, field]) => [name, valueFor(field, given[name])]));
}
