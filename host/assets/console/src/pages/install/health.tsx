import { type ReactNode, useState } from "react";
import { useLocation } from "react-router";
import { tagOf } from "../../api/client.ts";
import { useApi, useGet } from "../../api/queries.ts";
import type { Model } from "../../api/types.ts";
import { useMe, useProject } from "../../app/caller.ts";
import { Action } from "../../ui/action.tsx";
import { Await } from "../../ui/await.tsx";
import { counted, Status, Time } from "../../ui/format.tsx";
import { installPath, Link, ToolLink, useGoTo } from "../../ui/link.tsx";
import { HostText, Notice } from "../../ui/notice.tsx";
import { Card, Facts } from "../../ui/page.tsx";
import { Table } from "../../ui/table.tsx";
import { ActivationSwitch, SwitchAll } from "../activation.tsx";
import { CheckSteps } from "./check.tsx";
import type { TabProps } from "./page.tsx";
import { shownStatus } from "./status.ts";

function summary(calls?: Model<"CallSummary">): string | undefined {
  const times =
    typeof calls?.p50Ms === "number" ? `; half took under ${calls.p50Ms} ms, and 95% under ${calls.p95Ms} ms` : "";
  return calls && `${counted(calls.calls, "call")}, ${counted(calls.errors, "error")}${times}`;
}

export function Health(props: TabProps): ReactNode {
  const { install, path } = props;
  const api = useApi();
  const goTo = useGoTo();
  const isOwn = install.org === useMe().org;
  // An install that fails as it is added comes with its check.
  const [check, setCheck] = useState<Model<"Check"> | undefined>(useLocation().state?.check);
  const health = useGet("GET /installs/health").data?.installs.find(
    ({ source, name, shared }) => source === install.source && name === install.name && shared === install.shared,
  );
  const refresh = async (): Promise<void> => {
    setCheck(undefined);
    await api("POST /installs/{source}/{name}/refresh", { path });
  };
  const remove = async (): Promise<void> => {
    await api("DELETE /installs/{source}/{name}", { path, seen: tagOf(install) });
    goTo({ to: "/installs" });
  };
  const actions = (
    <>
      <Action run={async () => setCheck(await api("POST /installs/{source}/{name}/check", { path }))}>Check</Action>
      <Action run={refresh}>List again</Action>
      <Action
        look="danger"
        run={remove}
        done="Deleted"
        asks={{
          question: `Delete ${path.source}/${path.name}?`,
          detail: "Its tools go off in every project, and its secrets, state and versions are destroyed.",
        }}
      >
        Delete
      </Action>
    </>
  );
  const lastError = health?.lastError;
  return (
    <>
      <Card title="Health" actions={isOwn && actions}>
        {install.reason && (
          <Notice tone="warn">
            <HostText>{install.reason}</HostText>
          </Notice>
        )}
        {install.missing && (
          <Notice tone="warn">
            It asks for {install.missing.join(", ")}, which it has not been granted.{" "}
            <Link to={installPath(path, "settings")}>Change its grants</Link>.
          </Notice>
        )}
        {check && <CheckSteps check={check} />}
        <Facts
          of={{
            Status: <Status word={shownStatus(install.status, health?.failing)} />,
            Version: install.version,
            "Last listed": <Time seconds={install.listedAt} />,
            "May reach": install.origins && (install.origins.join(", ") || "nothing"),
            "May call": install.grantedTools?.join(", "),
            "Last hour": summary(health?.hour),
            "Last day": summary(health?.day),
            "Last error": lastError && (
              <Link to="/audit" with={{ open: lastError.record, everywhere: "1" }}>
                {lastError.tool}: {lastError.cause}
              </Link>
            ),
          }}
        />
      </Card>
      <OwnTools {...props} />
    </>
  );
}

function OwnTools({ install }: TabProps): ReactNode {
  const project = useProject();
  const loaded = useGet("GET /activation");
  const enabled = new Set(loaded.data?.enabled);
  const tools = install.tools.map((name) => ({ name, activated: enabled.has(name) }));
  return (
    <Card
      title={counted(tools.length, "tool")}
      intro={`The switches are for the project ${project}.`}
      actions={loaded.data && <SwitchAll of={tools} />}
    >
      <Await loaded={loaded}>
        {() => (
          <Table
            label="Its tools"
            rows={tools}
            keyOf={({ name }) => name}
            empty="It lists no tools."
            columns={[
              {
                title: "On",
                look: "tight",
                cell: ({ name, activated }) => <ActivationSwitch name={name} isOn={activated} />,
              },
              { title: "Tool", cell: ({ name }) => <ToolLink name={name} /> },
            ]}
          />
        )}
      </Await>
      {install.itemCount && (
        <p>
          It also offers <Link to="/prompts">prompts</Link> or <Link to="/resources">resources</Link>,{" "}
          {install.itemCount} in all.
        </p>
      )}
      {install.withheld.length > 0 && (
        <Table
          label="Withheld tools"
          rows={install.withheld}
          keyOf={(_, index) => index}
          empty=""
          columns={[
            { title: "Withheld tool", cell: ({ name }) => name },
            { title: "Reason", cell: ({ reason }) => <HostText>{reason}</HostText> },
          ]}
        />
      )}
    </Card>
  );
}
