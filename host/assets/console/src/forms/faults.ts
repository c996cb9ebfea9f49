// What can be seen to be wrong with a form before it is sent. The host judges all the rest.
import { isObject, memberOf } from "../api/json.ts";
import { below, bestFit, constantsOf, isUnfinished, plain, type Schema, schemaOfMember } from "./schema.ts";

const MAX_DEPTH = 32;

/** By JSON pointer. */
export type Faults = Map<string, string>;

interface Checked {
  /** With the required lists and objects that were left empty. */
  value: unknown;
  faults: Faults;
}

export function check(root: Schema, whole: unknown): Checked {
  const faults: Faults = new Map();

  function visit(given: Schema, found: unknown, pointer: string, isRequired: boolean): unknown {
    const general = plain(given, root);
    const schema = bestFit(general.anyOf ?? [], found) ?? general;
    const isTooDeep = pointer.split("/").length > MAX_DEPTH;
    const value = found === undefined && isRequired && !isTooDeep ? emptyOf(schema) : found;
    if (isUnfinished(value)) faults.set(pointer, value.fault);
    else if (value === undefined && isRequired) faults.set(pointer, "This is needed.");
    else if (Array.isArray(value))
      return value.map((item, index) => visit(schema.items ?? {}, item, below(pointer, index), false));
    else if (isObject(value) && !(value instanceof File)) {
      const needed = general.anyOf ? [] : (schema.required ?? []);
      const members = [...new Set([...Object.keys(value), ...needed])].map((name) => [
        name,
        visit(schemaOfMember(schema, name), memberOf(value, name), below(pointer, name), needed.includes(name)),
      ]);
      return Object.fromEntries(members);
    }
    return value;
  }

  return { value: visit(root, whole, "", true), faults };
}

function emptyOf(schema: Schema): unknown {
  if (schema.type === "array") return [];
  return schema.type === "object" ? constantsOf(schema) : undefined;
}
