// An author's schema is JSON Schema already, or follows Standard Schema as zod does.
import type { JsonSchema } from "../sdk/toolbay.ts";

interface ValidationResult {
  value?: unknown;
  issues?: { message: string; path?: (PropertyKey | { key: PropertyKey })[] }[];
}

export interface Standard {
  validate(value: unknown): ValidationResult | Promise<ValidationResult>;
  jsonSchema?: Record<"input" | "output", (options: object) => JsonSchema>;
}

export const standardOf = (schema: unknown): Standard | undefined =>
  (schema as { "~standard"?: Standard } | undefined)?.["~standard"];

export function jsonSchemaOf(schema: unknown, side: "input" | "output"): JsonSchema | undefined {
  const standard = standardOf(schema);
  if (!standard) {
    if (Object.values(schema ?? {}).some(standardOf))
      throw new TypeError("a schema is a plain object of zod schemas: wrap it in z.object()");
    return schema as JsonSchema | undefined;
  }
  if (!standard.jsonSchema)
    throw new TypeError("a schema cannot give its JSON Schema: use zod 4.2 or later, or write JSON Schema");
  return standard.jsonSchema[side]({ target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } });
}

export function valueOrThrow({ value, issues }: ValidationResult, code: string): Record<string, unknown> {
  if (!issues) return value as Record<string, unknown>;
  const faults = issues.map(({ path = [], message }) => {
    const steps = path.map((step) => String(typeof step === "object" ? step.key : step));
    return `/${steps.join("/")}: ${message}`;
  });
  throw Object.assign(new TypeError(faults.join("; ")), { code });
}

function sampleOf(schema: JsonSchema | undefined, depth: number): unknown {
  if (!schema || depth > 6) return null;
  const inner = (nested: unknown): unknown => sampleOf(nested as JsonSchema, depth + 1);
  const choice = (schema.enum as unknown[])?.[0] ?? schema.const;
  const option = ((schema.anyOf ?? schema.oneOf) as unknown[])?.[0];
  if (choice !== undefined || option) return choice ?? inner(option);
  if (schema.type === "array") return [inner(schema.items)];
  if (schema.type !== "object") return { string: "a", number: 1, integer: 1, boolean: true }[`${schema.type}`];
  return Object.fromEntries(Object.entries(schema.properties ?? {}).map(([name, property]) => [name, inner(property)]));
}

/** zod compiles a schema on first use. Used once before the snapshot, it is not compiled again in every call. */
export async function warmUp(standard: Standard, schema: JsonSchema | undefined): Promise<void> {
  try {
    await standard.validate(sampleOf(schema, 0));
  } catch {
    // A refinement may well choke on a made-up value.
  }
}
