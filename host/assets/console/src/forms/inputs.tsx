// The controls for single values.
import { type KeyboardEvent, type ReactNode, use, useId, useState } from "react";
import { asText, isSame } from "../api/json.ts";
import { DAY_SECONDS, dayOf, startOfDay } from "../ui/format.tsx";
import { FormContext } from "./context.ts";
import { numberIn } from "./numbers.ts";
import { BLANK, type FieldProps, isOwn, isUnfinished, type Schema, unfinished } from "./schema.ts";

export function useFault(pointer: string): string | undefined {
  return use(FormContext).faults.get(pointer);
}

export function Hint({ schema, id }: { schema: Schema; id?: string }): ReactNode {
  if (typeof schema.description !== "string") return null;
  return (
    <p className="hint" id={id}>
      {schema.description}
    </p>
  );
}

interface Control {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
  "aria-required": boolean;
}

export function Labelled({ of, children }: { of: FieldProps; children: (control: Control) => ReactNode }): ReactNode {
  const id = useId();
  const found = useFault(of.pointer);
  // A secret that a reload has dropped says so at once.
  const fault =
    found ?? (of.schema.writeOnly && isUnfinished(of.value) && !isSame(of.value, BLANK) ? of.value.fault : undefined);
  return (
    <div className="field">
      <label htmlFor={id} className={of.isRequired ? "required" : undefined}>
        {of.label}
      </label>
      {children({
        id,
        "aria-describedby": `${id}-fault ${id}-hint`,
        "aria-invalid": fault !== undefined,
        "aria-required": of.isRequired,
      })}
      {fault && (
        <p className="fault" id={`${id}-fault`}>
          {fault}
        </p>
      )}
      <Emptiness {...of} />
      <Hint schema={of.schema} id={`${id}-hint`} />
    </div>
  );
}

/** An empty box means that nothing is sent. Where something has to be, that can be empty text or null. */
function Emptiness({ schema, pointer, value, set }: FieldProps): ReactNode {
  const isMissing = useFault(pointer) !== undefined && (value === undefined || isSame(value, BLANK));
  if (isOwn(schema)) return null;
  if (value === "" || value === null)
    return <p className="hint">It is sent as {value === "" ? "empty text" : "null"}.</p>;
  return (
    isMissing && (
      <div className="row">
        {schema.type === "string" && !schema.enum && (
          <button type="button" onClick={() => set("")}>
            Send it empty
          </button>
        )}
        {schema.nullable && (
          <button type="button" onClick={() => set(null)}>
            Send null
          </button>
        )}
      </div>
    )
  );
}

/** Shows the very text that was typed, such as `.5`, for as long as that is what the value was made from. */
export function useTyped(
  { value, set }: FieldProps,
  parse: (text: string) => unknown,
  format: (value: unknown) => string = asText,
): [string, (text: string) => void] {
  const [typed, setTyped] = useState<{ text: string; value: unknown }>();
  const type = (text: string): void => {
    const parsed = parse(text);
    setTyped({ text, value: parsed });
    set(parsed);
  };
  const isEmpty = value === undefined || value === null;
  const shown = isUnfinished(value) ? value["\0text"] : isEmpty ? "" : undefined;
  const isCurrent = typed && (isSame(typed.value, value) || (typed.value === undefined && shown === ""));
  return [isCurrent ? typed.text : (shown ?? format(value)), type];
}

function placeholderOf(schema: Schema): string | undefined {
  return schema.default === undefined || schema.default === null ? undefined : asText(schema.default);
}

function submitOnEnter(event: KeyboardEvent<HTMLTextAreaElement>): void {
  if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

const exactly = (text: string): string | undefined => text || undefined;
const trimmed = (text: string): string | undefined => text.trim() || undefined;

/** It grows, so that pasted lines stay lines. Shift and Enter begin a new one. */
export function TextInput(props: FieldProps): ReactNode {
  const [text, type] = useTyped(props, exactly);
  return (
    <Labelled of={props}>
      {(control) => (
        <textarea
          {...control}
          rows={1}
          placeholder={placeholderOf(props.schema)}
          value={text}
          onChange={({ target }) => type(target.value)}
          data-enter-sends
          onKeyDown={submitOnEnter}
        />
      )}
    </Labelled>
  );
}

export function LineInput(props: FieldProps): ReactNode {
  const [text, type] = useTyped(props, trimmed);
  return (
    <Labelled of={props}>
      {(control) => (
        <input
          {...control}
          spellCheck={false}
          autoComplete="off"
          autoCapitalize="off"
          placeholder={placeholderOf(props.schema)}
          value={text}
          onChange={({ target }) => type(target.value)}
        />
      )}
    </Labelled>
  );
}

export function ProseInput(props: FieldProps): ReactNode {
  const [text, type] = useTyped(props, exactly);
  return (
    <Labelled of={props}>
      {(control) => (
        <textarea {...control} className="tall" value={text} onChange={({ target }) => type(target.value)} />
      )}
    </Labelled>
  );
}

/** No password box: a browser would fill that with the console's own key, and it drops the line breaks of a PEM. */
export function SecretInput(props: FieldProps): ReactNode {
  const [text, type] = useTyped(props, isOwn(props.schema) ? trimmed : exactly);
  return (
    <Labelled of={props}>
      {(control) => (
        <textarea
          {...control}
          className="secret"
          rows={1}
          spellCheck={false}
          autoComplete="off"
          value={text}
          onChange={({ target }) => type(target.value)}
          data-enter-sends
          onKeyDown={submitOnEnter}
        />
      )}
    </Labelled>
  );
}

function linesIn(text: string): string[] | undefined {
  const lines = text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  return lines.length > 0 ? lines : undefined;
}

export function LinesInput(props: FieldProps): ReactNode {
  const [text, type] = useTyped(props, linesIn, (lines) => (lines as string[]).join("\n"));
  return (
    <Labelled of={props}>
      {(control) => (
        <textarea
          {...control}
          rows={1}
          spellCheck={false}
          placeholder="One on each line"
          value={text}
          onChange={({ target }) => type(target.value)}
        />
      )}
    </Labelled>
  );
}

export function NumberInput(props: FieldProps): ReactNode {
  const [text, type] = useTyped(props, (typed) => numberIn(typed, props.schema.type === "integer"));
  return (
    <Labelled of={props}>
      {(control) => (
        <input
          {...control}
          className="short"
          autoComplete="off"
          placeholder={placeholderOf(props.schema)}
          value={text}
          onChange={({ target }) => type(target.value)}
        />
      )}
    </Labelled>
  );
}

export function ChoiceInput(props: FieldProps): ReactNode {
  const { schema, value, set } = props;
  const declared = schema.enum ?? [true, false];
  const isGiven = value !== undefined && !isUnfinished(value);
  const choices = isGiven && !declared.some((choice) => isSame(choice, value)) ? [...declared, value] : declared;
  const index = choices.findIndex((choice) => isSame(choice, value));
  const usual = placeholderOf(schema);
  return (
    <Labelled of={props}>
      {(control) => (
        <select {...control} value={index} onChange={({ target }) => set(choices[Number(target.value)])}>
          {(!props.isRequired || index < 0) && <option value={-1}>{usual ? `(${usual})` : ""}</option>}
          {choices.map((choice, place) => (
            <option key={JSON.stringify(choice)} value={place}>
              {asText(choice)}
            </option>
          ))}
        </select>
      )}
    </Labelled>
  );
}

export function FlagInput({ schema, label, pointer, value, set }: FieldProps): ReactNode {
  const id = useId();
  const fault = useFault(pointer);
  const usual = schema.default === true;
  return (
    <div className="field">
      <label className="check">
        <input
          type="checkbox"
          aria-describedby={id}
          aria-invalid={fault !== undefined}
          checked={(value ?? usual) === true}
          onChange={({ target }) => set(target.checked === usual ? undefined : target.checked)}
        />
        {label}
      </label>
      {fault && <p className="fault">{fault}</p>}
      <Hint schema={schema} id={id} />
    </div>
  );
}

/** Any number of an enum's values. */
export function ChecksInput({ schema, label, value, set }: FieldProps): ReactNode {
  const all = schema.items?.enum ?? [];
  const chosen: unknown[] = Array.isArray(value) ? value : [];
  const toggle = (toggled: unknown): void => {
    const next = all.filter((choice) => chosen.includes(choice) !== (choice === toggled));
    set(next.length > 0 ? next : undefined);
  };
  return (
    <fieldset className="bare">
      <legend>{label}</legend>
      <div className="row">
        {all.map((choice) => (
          <label key={asText(choice)} className="check">
            <input type="checkbox" checked={chosen.includes(choice)} onChange={() => toggle(choice)} />
            {asText(choice)}
          </label>
        ))}
      </div>
      <Hint schema={schema} />
    </fieldset>
  );
}

/** Its value is the last second of a UTC day. */
export function LastDayInput(props: FieldProps): ReactNode {
  const day = typeof props.value === "number" ? dayOf(props.value) : "";
  const change = ({ value, validity }: HTMLInputElement): void => {
    if (validity.badInput) props.set(unfinished("", "Finish this date, or clear it."));
    else props.set(value ? startOfDay(value) + DAY_SECONDS - 1 : undefined);
  };
  return (
    <Labelled of={props}>
      {(control) => (
        <input
          {...control}
          type="date"
          className="short"
          max="9999-12-31"
          value={day}
          onChange={({ target }) => change(target)}
          onKeyUp={({ currentTarget }) => change(currentTarget)}
        />
      )}
    </Labelled>
  );
}

export function FileInput(props: FieldProps): ReactNode {
  // A file that has been sent is cleared with the rest of the form.
  const clearIfUnset = (input: HTMLInputElement | null): void => {
    if (input && !props.value) input.value = "";
  };
  return (
    <Labelled of={props}>
      {(control) => (
        <input {...control} ref={clearIfUnset} type="file" onChange={({ target }) => props.set(target.files?.[0])} />
      )}
    </Labelled>
  );
}
