import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { apiIn } from "../api/client.ts";
import { formOf, required, text } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { useParameters } from "../ui/parameters.ts";
import { useMe, useProject } from "./caller.ts";

/** No project has this name. */
const ANOTHER = " ";

const NEW_PROJECT = formOf<{ name: string }>({
  name: required(text("Project name", "A project exists as soon as a tool is switched on in it.")),
});

export function ProjectPicker(): ReactNode {
  const me = useMe();
  const project = useProject();
  const { set } = useParameters();
  const [isAsking, setAsking] = useState(false);
  // Each reply has every activated name, so it is read only for somebody who opens the list.
  const [isWanted, setWanted] = useState(false);
  const known = useQuery({
    queryKey: ["projects"],
    queryFn: () => apiIn(undefined)("GET /activation/projects"),
    enabled: isWanted,
  });
  const names = new Set(["default", project, ...Object.keys(known.data?.projects ?? {})]);
  const enter = (name: string): void => set({ project: name === "default" ? undefined : name, cursor: undefined });

  if (me.project) return <span className="faint">Project {me.project}</span>;
  return (
    <div className="row">
      <label htmlFor="project" className="faint">
        Project
      </label>
      <select
        id="project"
        value={project}
        onFocus={() => setWanted(true)}
        onPointerEnter={() => setWanted(true)}
        onChange={({ target }) => (target.value === ANOTHER ? setAsking(true) : enter(target.value))}
      >
        {[...names].toSorted().map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
        <option value={ANOTHER}>Another project…</option>
      </select>
      {isAsking && (
        <Dialog title="Open another project" close={() => setAsking(false)}>
          <Form
            shape={NEW_PROJECT}
            verb="Open"
            submit={async ({ name }) => {
              await apiIn(name)("GET /me");
              setAsking(false);
              enter(name);
            }}
          >
            <button type="button" onClick={() => setAsking(false)}>
              Cancel
            </button>
          </Form>
        </Dialog>
      )}
    </div>
  );
}
