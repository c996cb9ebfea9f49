import { type ReactNode, useMemo } from "react";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useMe, useOtherOrg } from "../app/caller.ts";
import { choice, formOf, lastDay, lines, required, text } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import { Action, Copy } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { NewButton } from "../ui/collection.tsx";
import { confirm } from "../ui/confirm.tsx";
import { Filters, matchesWords, TextFilter } from "../ui/filters.tsx";
import { counted, Time } from "../ui/format.tsx";
import { Notice } from "../ui/notice.tsx";
import { Card, Facts, Page, Panel, Pre, Split } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Table } from "../ui/table.tsx";

type Key = Model<"Key">;

const LEAVER = formOf<{ user: string }>({ user: required(text("User to off-board")) });

function boundsOf({ project, tools, groups }: Key): string {
  const bounds = [
    project && `project ${project}`,
    tools && `tools ${tools.join(", ") || "none"}`,
    groups?.length && `groups ${groups.join(", ")}`,
  ];
  return bounds.filter(Boolean).join("; ");
}

export function Keys(): ReactNode {
  const api = useApi();
  const org = useOtherOrg();
  const { get } = useParameters();
  const revoke = ({ id, user }: Key): ReactNode => (
    <Action
      look="danger"
      label={`Revoke the key ${id} of ${user}`}
      asks={{
        question: `Revoke this key of ${user}?`,
        detail: "Whatever uses it stops at once, and the credentials that were stored with it are destroyed.",
      }}
      run={() => api("DELETE /keys/{id}", { path: { id } })}
      done="Revoked"
    >
      Revoke
    </Action>
  );
  return (
    <Page
      title="People and keys"
      intro="A key acts as one user, which may be a person or an agent."
      actions={<NewButton noun="key" />}
    >
      <Split panel={get("new") && <NewKey />}>
        <Filters>
          <TextFilter name="q" label="Search by user, group or id" isWide />
        </Filters>
        <Await loaded={useGet("GET /keys", { query: { org } })}>
          {({ keys }) => (
            <Table
              label="Keys"
              rows={keys
                .filter((key) => matchesWords(get("q"), key.user, key.id, boundsOf(key)))
                .toSorted((one, other) => one.user.localeCompare(other.user))}
              keyOf={({ id }) => id}
              empty={keys.length > 0 ? "No key matches." : "No keys have been made yet."}
              columns={[
                {
                  title: "User",
                  cell: (key) => (
                    <>
                      <strong>{key.user}</strong>
                      <p className="faint">{boundsOf(key)}</p>
                    </>
                  ),
                },
                { title: "Role", cell: ({ role }) => role },
                { title: "Id", look: "minor", cell: ({ id }) => <code>{id}</code> },
                { title: "Made", look: "minor", cell: ({ createdAt }) => <Time seconds={createdAt} /> },
                { title: "Expires", look: "minor", cell: ({ expiresAt }) => <Time seconds={expiresAt} /> },
                { title: "Change", look: "tight", cell: revoke },
              ]}
            />
          )}
        </Await>
        <Offboarding />
      </Split>
    </Page>
  );
}

function NewKey(): ReactNode {
  const api = useApi();
  const { isOperator, project } = useMe();
  const org = useOtherOrg();
  const shape = useMemo(
    () =>
      formOf<Model<"NewKey">>({
        user: required(text("User", "The name that the audit log gives.")),
        role: required(
          choice<Model<"Role">>("Role", isOperator ? ["member", "admin", "superadmin"] : ["member", "admin"]),
        ),
        org: isOperator && text("Org", "An org exists as soon as a key names it. Left empty, it is your own."),
        project: text("Only in this project"),
        tools: lines("Only these tools", "In a pattern, * stands for anything."),
        groups: lines("Groups", "Rules can name them."),
        expiresAt: lastDay("Last day (UTC)"),
      }),
    [isOperator],
  );
  const shownOnce = ({ key, user }: Key): ReactNode => (
    <Notice tone="good">
      <p>This is the key of {user}. It is shown only now.</p>
      <Pre>{key ?? ""}</Pre>
      <Copy text={key ?? ""} what="the key" />
    </Notice>
  );
  return (
    <Panel title="New key">
      <Form
        draft={`A new key${org ? ` of ${org}` : ""}`}
        shape={shape}
        stored={{ role: "member", org, project }}
        verb="Make a key"
        submit={(body) => api("POST /keys", { body })}
        result={shownOnce}
      />
    </Panel>
  );
}

function Offboarding(): ReactNode {
  const api = useApi();
  const org = useOtherOrg();
  const offboard = async (path: { user: string }): Promise<void> => {
    const found = await api("DELETE /users/{user}", { path, query: { org, dryRun: true } });
    const detail = (
      <>
        <Facts
          of={{
            Keys: found.keys.map(({ user, id }) => `${user} (${id})`).join(", ") || 0,
            Grants: found.grants,
            Credentials: found.credentials,
            "Unfinished sign-ins": found.signIns,
            "Open approvals": found.approvals,
          }}
        />
        {found.keysWithoutMaker > 0 && (
          <p>The maker of {counted(found.keysWithoutMaker, "old key")} is not known, so those stay.</p>
        )}
        <p>End their account at your identity provider too.</p>
      </>
    );
    await confirm({ question: `Remove all this of ${path.user}?`, verb: "Off-board", isDangerous: true, detail });
    await api("DELETE /users/{user}", { path, query: { org } });
  };
  return (
    <Card
      title="Off-boarding"
      intro="One step removes a person's keys, the keys that they made, and their grants, credentials and open approvals."
    >
      <Form shape={LEAVER} verb="See what would go" submit={offboard} done="Off-boarded" />
    </Card>
  );
}
