import { type ReactNode, useMemo } from "react";
import { tagOf } from "../../api/client.ts";
import { isSame, memberOf } from "../../api/json.ts";
import { useApi, useGet } from "../../api/queries.ts";
import type { Model } from "../../api/types.ts";
import { useMe } from "../../app/caller.ts";
import { flag, formOf } from "../../forms/builders.tsx";
import { Form } from "../../forms/form.tsx";
import { Await } from "../../ui/await.tsx";
import { Card, Facts } from "../../ui/page.tsx";
import { configOf } from "../add/configs.tsx";
import { ALLOW, GRANTED_TOOLS, LABELS, LIMITS, OAUTH, SECRET_USE } from "../add/settings.ts";
import type { TabProps } from "./page.tsx";

type Editable = Omit<Model<"InstallPatch">, "name" | "source" | "tools" | "secrets">;

/** What is empty or false is left out, as the form leaves it out. */
function given<Value>(value: Value): Value | undefined {
  return value && (value === true || Object.keys(value).length > 0) ? value : undefined;
}

function editableOf(install: Model<"WholeInstall">): Editable {
  return {
    config: given(install.config),
    allow: given(install.allow),
    grantedTools: given(install.grantedTools),
    requireUserCredential: given(install.requireUserCredential),
    shared: given(install.shared),
    identity: given(install.identity),
    limits: given(install.limits),
    oauth: install.oauth,
    secretUse: given(install.secretUse),
    labels: given(install.labels),
  };
}

export function Settings(props: TabProps): ReactNode {
  return (
    <Await loaded={useGet("GET /sources")}>
      {({ sources }) => {
        const declared =
          props.install.package?.asks.configSchema ??
          sources.find(({ source }) => source === props.install.source)?.configSchema;
        return <SettingsForm {...props} configSchema={JSON.stringify(declared ?? {})} />;
      }}
    </Await>
  );
}

function SettingsForm({ install, path, configSchema }: TabProps & { configSchema: string }): ReactNode {
  const api = useApi();
  const { isOperator } = useMe();
  const { source } = install;
  const isPackage = memberOf(install.config, "package") !== undefined;
  const shape = useMemo(() => {
    const runsCode = source !== "skill";
    return formOf<Editable>({
      config: configOf(source, JSON.parse(configSchema), isPackage),
      allow: runsCode && ALLOW,
      grantedTools: runsCode && GRANTED_TOOLS,
      requireUserCredential:
        runsCode && flag("Each caller must use their own account", "No call then gets the org's secrets."),
      shared: isOperator && flag("Offer it to every org"),
      identity:
        isOperator &&
        runsCode &&
        flag(
          "Tell its upstream who calls",
          "For a shared install: the host sends the org, the project and the user as headers.",
        ),
      limits: runsCode && LIMITS,
      oauth: runsCode && OAUTH,
      secretUse: runsCode && SECRET_USE,
      labels: runsCode && LABELS,
    });
  }, [source, configSchema, isPackage, isOperator]);
  const stored = editableOf(install);

  const save = (value: Editable, seen?: string): Promise<unknown> => {
    const changed = Object.keys(stored).filter((name) => !isSame(memberOf(value, name), memberOf(stored, name)));
    // In a PATCH, null clears a field.
    const body = Object.fromEntries(changed.map((name) => [name, memberOf(value, name) ?? null]));
    return api("PATCH /installs/{source}/{name}", { path, body, seen });
  };
  return (
    <Card
      title="Config and grants"
      intro="Saving makes a new version. A secret is sent only to the origins that it was given for, so give it again after a change of origin."
    >
      <Facts of={{ "May reach now": install.origins?.join(", "), "OAuth redirect": install.redirectUrl }} />
      <Form
        draft={`The settings of ${path.source}/${path.name}`}
        shape={shape}
        stored={stored}
        tag={tagOf(install)}
        errorsAt="/config"
        verb="Save"
        submit={save}
        done="Saved"
      />
    </Card>
  );
}
