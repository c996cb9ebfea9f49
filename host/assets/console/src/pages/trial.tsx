// Calls a tool through a form that is made from its schema.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Schema, send, type Tool } from "../api.ts";
import { useAction } from "../hooks.ts";
import { Check, Failure, Form } from "../parts.tsx";

const typeOf = (schema: Schema): string | undefined => [schema.type].flat().find((type) => type !== "null");
const choicesOf = (schema: Schema): unknown[] | undefined =>
  schema.enum ?? (typeOf(schema) === "boolean" ? [true, false] : undefined);
const isText = (schema: Schema): boolean => typeOf(schema) === "string" && !choicesOf(schema);

function checked(name: string, json: string): string {
  try {
    JSON.parse(json);
    return json;
  } catch {
    throw new Error(`${name} is not valid JSON.`);
  }
}

function Field({ name, schema, required }: { name: string; schema: Schema; required: boolean }): VNode {
  const [choices, type] = [choicesOf(schema), typeOf(schema)];
  const common = {
    name,
    required,
    "aria-label": name,
    placeholder: schema.default === undefined ? undefined : JSON.stringify(schema.default),
  };
  return (
    <div class="field">
      <span>
        {name}{" "}
        <span class="faint">
          {type ?? "JSON"}
          {required && ", required"}
        </span>
      </span>
      {choices ? (
        <select {...common}>
          <option value="" />
          {choices.map((choice) => (
            <option key={choice} value={JSON.stringify(choice)}>{`${choice}`}</option>
          ))}
        </select>
      ) : ["string", "number", "integer"].includes(type ?? "") ? (
        <input {...common} />
      ) : (
        <textarea {...common} rows={3} />
      )}
      {schema.description && <span class="faint">{schema.description}</span>}
    </div>
  );
}

/** A number that a double cannot hold is shown as it came, where the browser can. */
function readable(reply: string): string {
  const raw = (JSON as { rawJSON?: (text: string) => unknown }).rawJSON;
  const exact = (_: string, value: unknown, context?: { source: string }): unknown =>
    typeof value === "number" && raw && context ? raw(context.source) : value;
  return JSON.stringify(JSON.parse(reply, exact).result, null, 2);
}

export function Trial({ tool }: { tool: Tool }): VNode {
  const { properties = {}, required = [] } = tool.inputSchema ?? {};
  const [[isRaw, setRaw], [result, setResult], action] = [useState(false), useState(""), useAction()];
  const submit = async (values: Record<string, string>): Promise<void> => {
    setResult("");
    const member = ([name, text]: [string, string]): string =>
      `${JSON.stringify(name)}:${isText(properties[name] ?? {}) ? JSON.stringify(text) : checked(name, text)}`;
    const given = isRaw ? checked("That", values.arguments ?? "{}") : `{${Object.entries(values).map(member)}}`;
    setResult(readable(await send("POST", "/call", `{"name":${JSON.stringify(tool.name)},"arguments":${given}}`)));
  };
  return (
    <Form action={action} submit={submit}>
      {isRaw ? (
        <textarea name="arguments" aria-label="Arguments" rows={6} placeholder="{}" />
      ) : (
        Object.entries(properties).map(([name, schema]) => (
          <Field key={name} name={name} schema={schema} required={required.includes(name)} />
        ))
      )}
      <div class="row">
        <button type="submit" class="primary">
          {action.isBusy ? "Calling…" : "Call"}
        </button>
        <Check value={isRaw} set={setRaw}>
          Write the arguments as JSON
        </Check>
      </div>
      <Failure error={action.error} />
      {result && <pre role="status">{result}</pre>}
    </Form>
  );
}
