import type { ReactNode } from "react";
import { useParams } from "react-router";
import { pretty } from "../api/json.ts";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useMe } from "../app/caller.ts";
import { formOf, text } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import { Action } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { ChoiceFilter, Filters } from "../ui/filters.tsx";
import { Status, spelledOut, Time } from "../ui/format.tsx";
import { Link } from "../ui/link.tsx";
import { Notice } from "../ui/notice.tsx";
import { Facts, Page } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Pager, Table } from "../ui/table.tsx";
import { LongText } from "../ui/value.tsx";

const OTHER_STATES = ["approved", "rejected", "used", "asking", "expired", "any"];
const DECISION = formOf<Model<"DecisionRequest">>({ note: text("Note", "The caller is shown it.") });

export function Approvals(): ReactNode {
  const { get } = useParameters();
  const state = get("state") === "any" ? undefined : ((get("state") ?? "pending") as Model<"ApprovalState">);
  return (
    <Page title="Approvals" intro="These are the calls that a rule has held, and that you asked for or may decide.">
      <Filters>
        <ChoiceFilter name="state" label="State" otherwise="pending" choices={OTHER_STATES} />
      </Filters>
      <Await loaded={useGet("GET /approvals", { query: { state, cursor: get("cursor") } }, { refreshMs: 15_000 })}>
        {({ approvals, nextCursor }) => (
          <>
            <Table
              label="Approvals"
              rows={approvals}
              keyOf={({ id }) => id}
              empty={state === "pending" ? "No call is waiting." : "There are none."}
              columns={[
                {
                  title: "Tool",
                  cell: ({ id, tool }) => (
                    <Link className="name" to={`/approvals/${id}`}>
                      {tool}
                    </Link>
                  ),
                },
                { title: "User", cell: ({ user }) => user },
                { title: "Project", look: "minor", cell: ({ project }) => project },
                { title: "State", cell: (approval) => <Status word={approval.state} /> },
                { title: "Asked", look: "minor", cell: ({ createdAt }) => <Time seconds={createdAt} /> },
              ]}
            />
            <Pager next={nextCursor} />
          </>
        )}
      </Await>
    </Page>
  );
}

export function Approval(): ReactNode {
  const { id = "" } = useParams();
  return (
    <Page title="Approval" actions={<Link to="/approvals">All approvals</Link>}>
      <Await loaded={useGet("GET /approvals/{id}", { path: { id } })}>
        {(approval) => (
          <div className="card narrow">
            <p>
              <strong>{approval.user}</strong> asks to call <code>{approval.tool}</code> with these arguments:
            </p>
            <LongText text={spelledOut(pretty(approval.arguments))} />
            <Facts
              of={{
                State: <Status word={approval.state} />,
                Project: approval.project,
                Through: approval.via,
                Rule: approval.rule,
                Reason: approval.reason,
                "Good until": <Time seconds={approval.expiresAt} />,
              }}
            />
            {approval.decidedBy && (
              <Notice>
                {approval.decidedBy} has decided. {approval.note}
              </Notice>
            )}
            {approval.state === "pending" && <Decision key={id} approval={approval} />}
          </div>
        )}
      </Await>
    </Page>
  );
}

function Decision({ approval: { id, mayDecide, user } }: { approval: Model<"Approval"> }): ReactNode {
  const api = useApi();
  const me = useMe();
  if (!mayDecide) {
    return (
      <>
        <p className="faint">You cannot approve this call. Send this page's link to an approver.</p>
        {user === me.user && (
          <div>
            <Action run={() => api("POST /approvals/{id}/reject", { path: { id }, body: {} })}>Withdraw</Action>
          </div>
        )}
      </>
    );
  }
  return (
    <Form
      shape={DECISION}
      verb="Approve"
      needsPress
      submit={(body) => api("POST /approvals/{id}/approve", { path: { id }, body })}
      otherWay={{ verb: "Reject", submit: (body) => api("POST /approvals/{id}/reject", { path: { id }, body }) }}
    />
  );
}
