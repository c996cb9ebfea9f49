import { type ReactNode, useState } from "react";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { Action } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { Diff } from "../ui/diff.tsx";
import { InstallLink } from "../ui/link.tsx";
import { Notice } from "../ui/notice.tsx";
import { Page, Panel, Split } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Opener, Table } from "../ui/table.tsx";

export function Pins(): ReactNode {
  const open = useParameters().get("open");
  return (
    <Page
      title="Changed pins"
      intro="A pinned tool goes off when its definition changes, until an admin has read the change."
    >
      <Await loaded={useGet("GET /activation/changes")}>
        {({ changes }) => {
          const change = changes.find(({ name }) => name === open);
          return (
            <Split panel={change && <Review key={change.name} change={change} />}>
              <Table
                label="Changed tools"
                rows={changes}
                keyOf={({ name }) => name}
                empty="No pinned tool has changed in this project."
                columns={[
                  { title: "Tool", cell: ({ name }) => <Opener id={name} /> },
                  {
                    title: "Install",
                    cell: ({ current }) => <InstallLink source={current.source} name={current.install} />,
                  },
                ]}
              />
            </Split>
          );
        }}
      </Await>
    </Page>
  );
}

function comparable(version?: Model<"Version"> | null): unknown {
  return version
    ? {
        install: `${version.source}/${version.install}`,
        definition: version.definition,
        "what a call does": version.binding,
      }
    : undefined;
}

/** It keeps to the version that it opened with, so that nobody approves one that has slipped in unread. */
function Review({ change }: { change: Model<"Change"> }): ReactNode {
  const [{ name, approved, current }, show] = useState(change);
  const api = useApi();
  return (
    <Panel
      title={name}
      intro={
        approved ? "This is what has changed since it was approved." : "Nothing offered this name when it was pinned."
      }
    >
      {change.current.digest !== current.digest && (
        <Notice tone="warn">
          <p>It has changed again since you opened this.</p>
          <button type="button" onClick={() => show(change)}>
            Show the newest version
          </button>
        </Notice>
      )}
      <Diff before={comparable(approved)} after={comparable(current)} />
      {approved && approved.version !== current.version && (
        <p>
          Its config or its code may have changed too: see the versions of{" "}
          <InstallLink source={current.source} name={current.install} />.
        </p>
      )}
      <div className="row">
        <Action
          look="primary"
          done="It is on again"
          run={() => api("PUT /activation", { body: { activate: [name], reviewed: { [name]: current.digest } } })}
        >
          Approve this version
        </Action>
        <Action done="It is off" run={() => api("PUT /activation", { body: { deactivate: [name] } })}>
          Switch it off
        </Action>
      </div>
    </Panel>
  );
}
