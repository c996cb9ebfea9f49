// Switching tools, prompts and resources on and off in the project.
import type { ReactNode } from "react";
import { useApi, useGet } from "../api/queries.ts";
import { useMe, useProject } from "../app/caller.ts";
import { Action, Switch } from "../ui/action.tsx";
import { counted } from "../ui/format.tsx";
import { Link } from "../ui/link.tsx";

const NAMES_A_REQUEST = 256;

/** The pinned names whose definitions have changed, once they are known. Switching one on would approve it unread. */
export function useChangedNames(): string[] | undefined {
  const { isAdmin } = useMe();
  return useGet("GET /activation/changes", {}, { isWanted: isAdmin }).data?.changes.map(({ name }) => name);
}

export function ActivationSwitch({ name, isOn }: { name: string; isOn: boolean }): ReactNode {
  const api = useApi();
  const changed = useChangedNames();
  if (!changed && !isOn) return "off";
  if (changed?.includes(name))
    return (
      <Link to="/tools/changed" with={{ open: name }}>
        Review
      </Link>
    );
  const set = (wanted: boolean): Promise<unknown> =>
    api("PUT /activation", { body: wanted ? { activate: [name] } : { deactivate: [name] } });
  return <Switch label={`${name} is on`} isOn={isOn} set={set} />;
}

export function SwitchAll({ of }: { of: { name: string; activated: boolean }[] }): ReactNode {
  const api = useApi();
  const project = useProject();
  const changed = useChangedNames();
  if (!changed || of.length < 2) return null;
  const button = (isOn: boolean): ReactNode => {
    const names = of
      .filter(({ name, activated }) => activated !== isOn && !changed.includes(name))
      .map(({ name }) => name);
    const word = isOn ? "on" : "off";
    const change = async (): Promise<void> => {
      for (let start = 0; start < names.length; start += NAMES_A_REQUEST) {
        const some = names.slice(start, start + NAMES_A_REQUEST);
        await api("PUT /activation", { body: isOn ? { activate: some } : { deactivate: some } });
      }
    };
    const question = `Switch ${counted(names.length, "name")} ${word} in the project ${project}?`;
    return (
      names.length > 0 && (
        <Action asks={{ question }} run={change} done={`Switched ${word}`}>{`Switch these ${word}`}</Action>
      )
    );
  };
  return (
    <div className="row">
      {button(true)}
      {button(false)}
    </div>
  );
}
