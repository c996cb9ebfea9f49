// Chooses the control for a schema, and nests them for objects, lists and alternatives.
import { type ReactNode, use, useId, useMemo, useState } from "react";
import { isObject, type JsonObject, memberOf } from "../api/json.ts";
import { JsonInput } from "./code-input.tsx";
import { FormContext } from "./context.ts";
import { ChoiceInput, Hint, NumberInput, SecretInput, TextInput, useFault } from "./inputs.tsx";
import {
  alternativesOf,
  BLANK,
  below,
  bestFit,
  constantsOf,
  type FieldProps,
  fits,
  isOwn,
  isUnfinished,
  ownOf,
  plain,
  type Schema,
  schemaOfMember,
} from "./schema.ts";

/** Below this, even a required object waits for a click, as a schema may refer to itself. */
const MAX_OPEN_DEPTH = 6;
const TYPE_NAMES: Record<string, string> = {
  string: "text",
  integer: "whole number",
  boolean: "true or false",
  array: "list",
};

export function Field(props: FieldProps): ReactNode {
  const { root } = use(FormContext);
  const schema = useMemo(() => plain(props.schema, root), [props.schema, root]);
  const isHalfJson = schema.type === "object" && isUnfinished(props.value) && props.value["\0text"] !== "";
  const View = isHalfJson ? JsonInput : (ownOf(schema).view ?? viewOf(schema));
  return <View {...props} schema={schema} />;
}

function viewOf(schema: Schema): (props: FieldProps) => ReactNode {
  if (schema.enum || schema.type === "boolean") return ChoiceInput;
  if (alternativesOf(schema)) return Alternatives;
  if (schema.type === "null") return Nothing;
  if (schema.type === "object") return Members;
  if (schema.type === "array") return List;
  if (schema.type === "number" || schema.type === "integer") return NumberInput;
  return schema.writeOnly ? SecretInput : TextInput;
}

function Nothing({ label }: FieldProps): ReactNode {
  return <span className="label">{label}</span>;
}

function Group({ schema, label, pointer, children }: FieldProps & { children: ReactNode }): ReactNode {
  const fault = useFault(pointer);
  if (!label) return <div className="stack">{children}</div>;
  return (
    <fieldset>
      <legend>{label}</legend>
      <Hint schema={schema} />
      {children}
      {fault && <p className="fault">{fault}</p>}
    </fieldset>
  );
}

function Removable({ label, remove, children }: { label: string; remove: () => void; children: ReactNode }): ReactNode {
  return (
    <div className="removable">
      {children}
      <button type="button" aria-label={`Remove ${label}`} onClick={remove}>
        Remove
      </button>
    </div>
  );
}

function startOf(given: Schema, root: Schema): unknown {
  const schema = plain(given, root);
  if (schema.type === "array") return [];
  return schema.type === "object" ? constantsOf(schema) : BLANK;
}

/** The field for one member of an object. */
export function Member({ of, name }: { of: FieldProps; name: string }): ReactNode {
  const schema = schemaOfMember(of.schema, name);
  return (
    <Field
      schema={schema}
      label={isOwn(schema) ? (schema.title ?? name) : name}
      pointer={below(of.pointer, name)}
      isRequired={of.schema.required?.includes(name) ?? false}
      value={memberOf(of.value, name)}
      set={(member) => setMember(of, name, member)}
    />
  );
}

/** An object that needs no click to be there is left out once it is empty. */
export function setMember({ schema, value, set }: FieldProps, name: string, member: unknown): void {
  const next: JsonObject = { ...(isObject(value) && !isUnfinished(value) ? value : {}), [name]: member };
  if (member === undefined) delete next[name];
  const isAlwaysOpen = ownOf(schema).layout || !schema.properties;
  set(isAlwaysOpen && Object.keys(next).length === 0 ? undefined : next);
}

function Members(props: FieldProps): ReactNode {
  const { schema, label, pointer, isRequired, value, set } = props;
  const { root, faults } = use(FormContext);
  const { layout, hidden = [] } = ownOf(schema);
  const [wasGiven] = useState(value !== undefined);
  const declared = [...new Set([...Object.keys(schema.properties ?? {}), ...(schema.required ?? [])])];
  const isOpen =
    value !== undefined || layout || !schema.properties || (isRequired && pointer.split("/").length <= MAX_OPEN_DEPTH);
  if (!isOpen) {
    return (
      <Group {...props}>
        <button type="button" onClick={() => set(constantsOf(schema))}>
          Add {label}
        </button>
      </Group>
    );
  }

  const others = Object.keys(isObject(value) && !isUnfinished(value) ? value : {}).filter(
    (name) => !declared.includes(name) && !hidden.includes(name) && memberOf(value, name) !== undefined,
  );
  const takesOthers = !!schema.additionalProperties || (!schema.properties && schema.additionalProperties !== false);
  const other = isObject(schema.additionalProperties) ? schema.additionalProperties : {};
  const members = (
    <>
      {declared.map((name) => (
        <Member key={name} of={props} name={name} />
      ))}
      {others.map((name) => (
        <Removable key={name} label={name} remove={() => setMember(props, name, undefined)}>
          <Field
            schema={other}
            label={name}
            pointer={below(pointer, name)}
            isRequired
            value={memberOf(value, name)}
            set={(member) => setMember(props, name, member === undefined ? startOf(other, root) : member)}
          />
        </Removable>
      ))}
      {takesOthers && (
        <NewMember
          noun={ownOf(schema).noun ?? (label ? `member of ${label}` : "argument")}
          taken={[...declared, ...others]}
          add={(name) => setMember(props, name, startOf(other, root))}
        />
      )}
    </>
  );
  if (layout === "folded") {
    const hasFault = [...faults.keys()].some((faulty) => faulty.startsWith(`${pointer}/`));
    return (
      <details open={wasGiven || hasFault}>
        <summary>{label}</summary>
        <div className="stack">
          <Hint schema={schema} />
          {members}
        </div>
      </details>
    );
  }
  return (
    <Group {...props}>
      {layout === "row" ? <div className="side-by-side">{members}</div> : members}
      {!isRequired && !layout && schema.properties && (
        <button type="button" onClick={() => set(undefined)}>
          Leave out {label}
        </button>
      )}
    </Group>
  );
}

/** A name that is typed and not added would be lost unseen, so leaving the box adds it too. */
export function NewMember({
  noun,
  taken,
  add,
}: {
  noun: string;
  taken: string[];
  add: (name: string) => void;
}): ReactNode {
  const [name, setName] = useState("");
  const trimmed = name.trim();
  const isTaken = taken.includes(trimmed);
  const finish = (): void => {
    if (!trimmed || isTaken) return;
    add(trimmed);
    setName("");
  };
  return (
    <div className="row">
      <input
        className="new-member"
        aria-label={`Name of a new ${noun}`}
        placeholder={`Name of a new ${noun}`}
        aria-invalid={isTaken}
        value={name}
        onChange={({ target }) => setName(target.value)}
        onBlur={finish}
        onKeyDown={(event) => {
          if (event.key !== "Enter") return;
          event.preventDefault();
          finish();
        }}
      />
      <button type="button" aria-label={`Add the ${noun}`} onClick={finish}>
        Add
      </button>
      {isTaken && <span className="fault">That name is there already.</span>}
    </div>
  );
}

function List(props: FieldProps): ReactNode {
  const { schema, label, pointer, value, set } = props;
  const { root } = use(FormContext);
  const items: unknown[] = Array.isArray(value) ? value : [];
  const itemSchema = schema.items ?? {};
  const noun = ownOf(schema).noun;
  const change = (next: unknown[]): void => set(next.length > 0 || !isOwn(schema) ? next : undefined);
  return (
    <Group {...props}>
      {items.map((item, index) => {
        const itemLabel = `${noun ?? label} ${index + 1}`;
        return (
          // biome-ignore lint/suspicious/noArrayIndexKey: an item is known only by its place
          <Removable key={index} label={itemLabel} remove={() => change(items.toSpliced(index, 1))}>
            <Field
              schema={itemSchema}
              label={itemLabel}
              pointer={below(pointer, index)}
              isRequired
              value={item}
              set={(next) => change(items.with(index, next === undefined ? startOf(itemSchema, root) : next))}
            />
          </Removable>
        );
      })}
      <button type="button" onClick={() => change([...items, startOf(itemSchema, root)])}>
        {noun ? `Add a ${noun.toLowerCase()}` : `Add to ${label}`}
      </button>
      {Array.isArray(value) && items.length === 0 && !props.isRequired && (
        <button type="button" onClick={() => set(undefined)}>
          Leave out the empty {label}
        </button>
      )}
    </Group>
  );
}

function nameOf(given: Schema, root: Schema, depth = 0): string {
  const schema = plain(given, root);
  const [constant] = Object.values(constantsOf(schema));
  if (schema.title || constant !== undefined) return schema.title ?? `${constant}`;
  if (schema.enum) return "one of some choices";
  if (schema.type === "array" && schema.items && depth < 2) return `list of ${nameOf(schema.items, root, depth + 1)}`;
  const type = `${schema.type ?? "several kinds"}`;
  return (
    Object.keys(schema.properties ?? {})
      .slice(0, 3)
      .join(", ") ||
    TYPE_NAMES[type] ||
    type
  );
}

/** What has been typed stays, as far as the other alternative has a place for it. */
function carriedOver(value: unknown, into: Schema, root: Schema): unknown {
  const start = startOf(into, root);
  if (start === BLANK) return !isUnfinished(value) && fits(into, value) ? value : undefined;
  if (!isObject(start) || !isObject(value)) return start;
  const kept = Object.entries(value).filter(
    ([name, member]) => memberOf(into.properties, name) && fits(plain(schemaOfMember(into, name), root), member),
  );
  return { ...Object.fromEntries(kept), ...start };
}

function Alternatives(props: FieldProps): ReactNode {
  const { schema, label, value, set } = props;
  const { root } = use(FormContext);
  const id = useId();
  const alternatives = alternativesOf(schema) ?? [];
  const best = Math.max(0, alternatives.indexOf(bestFit(alternatives, value) as Schema));
  const [picked, setPicked] = useState(best);
  const index = value === undefined || fits(alternatives[picked] ?? {}, value) ? picked : best;
  const chosen = alternatives[index] ?? {};
  const pick = (next: number): void => {
    setPicked(next);
    set(carriedOver(value, alternatives[next] ?? {}, root));
  };
  const change = (next: unknown): void => {
    setPicked(index);
    set(next);
  };
  return (
    <div className="alternatives">
      <Field {...props} set={change} schema={{ ...chosen, description: chosen.description ?? schema.description }} />
      <select
        id={id}
        aria-label={`Kind of ${label || "arguments"}`}
        value={index}
        onChange={({ target }) => pick(Number(target.value))}
      >
        {alternatives.map((alternative, place) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: an alternative is known only by its place
          <option key={place} value={place}>
            {nameOf(alternative, root)}
          </option>
        ))}
      </select>
    </div>
  );
}
