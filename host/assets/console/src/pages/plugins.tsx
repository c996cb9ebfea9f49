import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { api, type Diagnostic, Refusal } from "../api.ts";
import { useAction, useGet } from "../hooks.ts";
import { Await, Choice, Failure, Form } from "../parts.tsx";

const STARTER = `import { definePlugin } from "toolbay";

export default definePlugin({
  tools: {
    add: {
      description: "Add two numbers",
      input: { type: "object", properties: { a: { type: "number" }, b: { type: "number" } } },
      run: ({ a, b }) => ({ sum: a + b }),
    },
  },
});
`;

type Files = Record<string, string>;
interface Built {
  plugin: { version: number };
  tools: string[];
  missing?: string[];
}

function Editor({
  name,
  first,
  taken = [],
  built,
}: {
  name?: string;
  first: Files;
  taken?: string[];
  built: () => void;
}): VNode {
  const [[files, setFiles], [file, setFile], [done, setDone]] = [
    useState(first),
    useState(Object.keys(first)[0] ?? ""),
    useState<Built | undefined>(undefined),
  ];
  const [action, area] = [useAction(built), useRef<HTMLTextAreaElement>(null)];
  const diagnostics = action.error instanceof Refusal ? action.error.problem.diagnostics : undefined;
  const build = async (values: Record<string, string>): Promise<void> => {
    if (!done && taken.includes(values.name ?? "") && !confirm(`Replace the plugin ${values.name}?`)) return;
    setDone(undefined);
    setDone(
      await api<Built>("POST", "/plugins/build", {
        name: values.name,
        files,
        allow: values.allow?.split(/[\s,]+/).filter(Boolean),
      }),
    );
  };
  const goTo = ({ file, line, column }: Diagnostic): void => {
    if (file in files) setFile(file);
    const at = (files[file] ?? "").split("\n", line - 1).reduce((sum, text) => sum + text.length + 1, column - 1);
    setTimeout(() => {
      area.current?.focus();
      area.current?.setSelectionRange(at, at + 1);
    });
  };
  return (
    <Form action={action} submit={build} layout="card">
      <div class="fields">
        <label>
          Name
          <input name="name" defaultValue={name} readOnly={!!name} required />
        </label>
        <label>
          Origins that it may reach
          <input name="allow" size={36} placeholder={name ? "as they are" : "https://api.example.com"} />
        </label>
        {Object.keys(files).length > 1 && (
          <label>
            File
            <select value={file} onChange={(event) => setFile(event.currentTarget.value)}>
              {Object.keys(files).map((path) => (
                <option key={path}>{path}</option>
              ))}
            </select>
          </label>
        )}
        <button type="submit" class="primary">
          {action.isBusy ? "Building…" : "Build"}
        </button>
      </div>
      <textarea
        ref={area}
        aria-label="Source"
        rows={18}
        spellcheck={false}
        wrap="off"
        value={files[file]}
        onInput={(event) => setFiles({ ...files, [file]: event.currentTarget.value })}
      />
      {diagnostics ? (
        <div class="notice bad" role="alert">
          {diagnostics.map((each) => (
            <p key={each}>
              {each.line > 0 && (
                <button type="button" class="link" onClick={() => goTo(each)}>
                  {each.file}:{each.line}:{each.column}
                </button>
              )}{" "}
              {each.message}
            </p>
          ))}
        </div>
      ) : (
        <Failure error={action.error} />
      )}
      {done && (
        <p class="notice good" role="status">
          Version {done.plugin.version} is live, with {done.tools.join(", ")}. New tools start off: switch them on under{" "}
          <a href="#tools">tools</a>.{done.missing && ` It asks for ${done.missing.join(", ")}.`}
        </p>
      )}
    </Form>
  );
}

function Stored({ name, built }: { name: string; built: () => void }): VNode {
  return (
    <Await loaded={useGet<{ files?: Files }>(`/plugins/authored/${name}`)}>
      {({ files }) =>
        files ? (
          <Editor name={name} first={files} built={built} />
        ) : (
          <p class="sheet empty">
            This one is a compiled component. Change it with <code>toolbay plugin push</code>.
          </p>
        )
      }
    </Await>
  );
}

export function Plugins(): VNode {
  const [list, [name, setName]] = [useGet<{ plugins: { name: string }[] }>("/plugins/authored"), useState("")];
  const names = list.data?.plugins.map((plugin) => plugin.name) ?? [];
  return (
    <div class="stack">
      <div class="row">
        <Choice label="A new plugin" words={names} set={setName} />
      </div>
      {name ? (
        <Stored key={name} name={name} built={list.reload} />
      ) : (
        <Editor first={{ "index.ts": STARTER }} taken={names} built={list.reload} />
      )}
    </div>
  );
}
