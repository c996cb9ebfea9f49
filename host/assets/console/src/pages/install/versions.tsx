import type { ReactNode } from "react";
import { tagOf } from "../../api/client.ts";
import { useApi, useGet, useLoad } from "../../api/queries.ts";
import type { Model } from "../../api/types.ts";
import { flag, formOf, text } from "../../forms/builders.tsx";
import { Form } from "../../forms/form.tsx";
import { Action } from "../../ui/action.tsx";
import { Await } from "../../ui/await.tsx";
import { confirm } from "../../ui/confirm.tsx";
import { Diff } from "../../ui/diff.tsx";
import { Status, Time } from "../../ui/format.tsx";
import { Card, Facts, Panel, Split } from "../../ui/page.tsx";
import { useParameters } from "../../ui/parameters.ts";
import { Opener, Table } from "../../ui/table.tsx";
import { ALLOW, GRANTED_TOOLS } from "../add/settings.ts";
import { Sentences } from "../plan.tsx";
import type { TabProps } from "./page.tsx";

export function Versions(props: TabProps): ReactNode {
  const { install, path } = props;
  const open = Number(useParameters().get("open"));
  return (
    <Await loaded={useGet("GET /installs/{source}/{name}/versions", { path })}>
      {({ versions }) => {
        const earlier = versions.find(({ version }) => version < open)?.version;
        return (
          <Split panel={open > 0 && <Version key={open} {...props} version={open} earlier={earlier} />}>
            <Table
              label="Versions"
              rows={versions}
              keyOf={({ version }) => `${version}`}
              empty=""
              columns={[
                {
                  title: "Version",
                  cell: ({ version }) => (
                    <>
                      <Opener id={`${version}`}>Version {version}</Opener>{" "}
                      {version === install.version && <Status word="live" />}
                    </>
                  ),
                },
                { title: "Made", cell: ({ createdAt }) => <Time seconds={createdAt} /> },
                { title: "A copy of", cell: ({ restoredFrom }) => restoredFrom },
              ]}
            />
            {install.package && <Upgrade {...props} />}
          </Split>
        );
      }}
    </Await>
  );
}

function Version({ install, path, version, earlier }: TabProps & { version: number; earlier?: number }): ReactNode {
  const api = useApi();
  const read = async (number: number): Promise<unknown> => {
    const whole = await api("GET /installs/{source}/{name}/versions/{version}", {
      path: { ...path, version: `${number}` },
    });
    return {
      ...whole,
      version: undefined,
      createdAt: undefined,
      restoredFrom: undefined,
      codeDigest: whole.files ? undefined : whole.codeDigest,
    };
  };
  const loaded = useLoad(["versions", path, version, earlier], () =>
    Promise.all([earlier && read(earlier), read(version)]),
  );
  const rollBack = async (): Promise<void> => {
    const [live, wanted] = await Promise.all([read(install.version), read(version)]);
    await confirm({
      question: `Replace the live version ${install.version} with a copy of version ${version}?`,
      verb: "Roll back",
      detail: (
        <>
          <Diff before={live} after={wanted} />
          <p>Version {install.version} stays in the list, and the secrets stay as they are.</p>
        </>
      ),
    });
    await api("POST /installs/{source}/{name}/rollback", { path, body: { version }, seen: tagOf(install) });
  };
  return (
    <Panel
      title={`Version ${version}`}
      intro={
        earlier ? `What it changed in version ${earlier}. Secrets are not compared.` : "It is the oldest that is kept."
      }
    >
      <Await loaded={loaded}>{([before, after]) => <Diff before={before} after={after} />}</Await>
      {version !== install.version && (
        <div>
          <Action run={rollBack} done="Rolled back">
            Roll back to this version
          </Action>
        </div>
      )}
    </Panel>
  );
}

type UpgradeRequest = Pick<Model<"UpgradeRequest">, "tag" | "allow" | "tools" | "force">;

const UPGRADE = formOf<UpgradeRequest>({
  tag: text("Tag", "Without one, it moves to the newest version."),
  allow: { ...ALLOW, description: "Left empty, they stay as they are." },
  tools: { ...GRANTED_TOOLS, description: "Left empty, they stay as they are." },
  force: flag("Go on even if it breaks something"),
});

function Upgrade({ install, path }: TabProps): ReactNode {
  const api = useApi();
  const upgrade = async (request: UpgradeRequest): Promise<void> => {
    const seen = tagOf(install);
    const { to, changes, breaks } = await api("POST /installs/{source}/{name}/upgrade", {
      path,
      seen,
      body: { ...request, dryRun: true },
    });
    if (!to || to.digest === install.package?.digest) throw new Error("It is at that version already.");
    await confirm({
      question: `Upgrade to ${to.oci.replace(/@.*/, "")}?`,
      verb: "Upgrade",
      isDangerous: breaks.length > 0,
      detail: <Sentences of={{ Changes: changes, "It would break": breaks }} />,
    });
    // By its digest, as the tag may have moved since.
    await api("POST /installs/{source}/{name}/upgrade", {
      path,
      seen,
      body: { ...request, tag: undefined, oci: to.oci },
    });
  };
  return (
    <Card title="Upgrade" intro="You see what would change before anything does.">
      <Facts of={{ Package: install.package?.oci, "Signed by": install.package?.signers.join(", ") }} />
      <Form shape={UPGRADE} verb="Review the upgrade" submit={upgrade} done="Upgraded" />
    </Card>
  );
}
