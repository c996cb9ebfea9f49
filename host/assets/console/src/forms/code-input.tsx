// The fields that hold code, with a build's errors as links into it.
import { type ReactNode, use, useMemo, useState } from "react";
import { memberOf, parseJson, pretty } from "../api/json.ts";
import type { Diagnostic } from "../api/types.ts";
import { Action } from "../ui/action.tsx";
import { CodeEditor, type Language } from "./code-editor.tsx";
import { FormContext } from "./context.ts";
import { NewMember } from "./field.tsx";
import { Hint, useFault, useTyped } from "./inputs.tsx";
import { type FieldProps, unfinished } from "./schema.ts";

export type { Language };

function Frame({ of, children }: { of: FieldProps; children: ReactNode }): ReactNode {
  const fault = useFault(of.pointer);
  return (
    <div className="field full">
      {of.label && <span className="label">{of.label}</span>}
      {children}
      {fault && <p className="fault">{fault}</p>}
      <Hint schema={of.schema} />
    </div>
  );
}

/** Those that name a place, in `file` if one is given. */
function usePlaced(file?: string): Diagnostic[] | undefined {
  const { diagnostics } = use(FormContext);
  return useMemo(
    () => diagnostics?.filter((each) => each.line > 0 && (!file || each.file === file)),
    [diagnostics, file],
  );
}

function Places({
  diagnostics = [],
  goTo,
}: {
  diagnostics?: Diagnostic[];
  goTo: (place: Diagnostic) => void;
}): ReactNode {
  return diagnostics.map((each) => (
    <p key={JSON.stringify(each)} className="fault">
      <button type="button" className="link" onClick={() => goTo({ ...each })}>
        {each.file}:{each.line}:{each.column}
      </button>{" "}
      {each.message}
    </p>
  ));
}

export function CodeInput(props: FieldProps & { language: Language }): ReactNode {
  const [text, type] = useTyped(props, (typed) => typed || undefined);
  const [place, setPlace] = useState<Diagnostic>();
  const diagnostics = usePlaced();
  return (
    <Frame of={props}>
      <CodeEditor
        label={props.label}
        language={props.language}
        text={text}
        type={type}
        diagnostics={diagnostics}
        place={place}
      />
      <Places diagnostics={diagnostics} goTo={setPlace} />
    </Frame>
  );
}

function jsonIn(text: string): unknown {
  try {
    return text.trim() ? parseJson(text) : undefined;
  } catch (error) {
    return unfinished(text, (error as Error).message);
  }
}

export function JsonInput(props: FieldProps): ReactNode {
  const [text, type] = useTyped(props, jsonIn, pretty);
  return (
    <Frame of={props}>
      <CodeEditor label={props.label || "JSON"} language="json" text={text} type={type} />
    </Frame>
  );
}

/** Text by path. */
export function FilesInput(props: FieldProps): ReactNode {
  const files = (props.value ?? {}) as Record<string, string>;
  const paths = Object.keys(files);
  const [chosen, setChosen] = useState("");
  const [place, setPlace] = useState<Diagnostic>();
  const path = paths.includes(chosen)
    ? chosen
    : (paths.find((each) => /^(src\/)?index\.[jt]s$/.test(each)) ?? paths[0] ?? "index.ts");
  const open = (next: string, at?: Diagnostic): void => {
    setChosen(next);
    setPlace(at);
  };
  const add = (next: string): void => {
    props.set({ ...files, [next]: "" });
    open(next);
  };
  const remove = async (): Promise<void> =>
    props.set(Object.fromEntries(Object.entries(files).filter(([each]) => each !== path)));
  return (
    <Frame of={props}>
      <div className="row">
        <select aria-label="File" value={path} onChange={({ target }) => open(target.value)}>
          {paths.map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
        {paths.length > 1 && (
          <Action asks={{ question: `Remove ${path}?`, isDangerous: true }} run={remove}>
            Remove this file
          </Action>
        )}
        <NewMember noun="file" taken={paths} add={add} />
      </div>
      <CodeEditor
        key={path}
        label={`The code of ${path}`}
        language={path.endsWith(".json") ? "json" : "typescript"}
        text={(memberOf(files, path) as string | undefined) ?? ""}
        type={(text) => props.set({ ...files, [path]: text })}
        diagnostics={usePlaced(path)}
        place={place}
      />
      <Places diagnostics={usePlaced()?.filter((each) => paths.includes(each.file))} goTo={(at) => open(at.file, at)} />
    </Frame>
  );
}
