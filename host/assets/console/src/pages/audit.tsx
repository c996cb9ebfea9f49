import type { ReactNode } from "react";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useOtherOrg } from "../app/caller.ts";
import { Action, saveFile } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { ChoiceFilter, Filters, FlagFilter, TextFilter } from "../ui/filters.tsx";
import { counted, dollars, number, Status, Time } from "../ui/format.tsx";
import { HostText, Notice } from "../ui/notice.tsx";
import { Facts, Page, Panel, Split } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Opener, Pager, Table } from "../ui/table.tsx";
import { Value } from "../ui/value.tsx";
import { LogLines } from "./install/logs.tsx";
import { PeriodFilters, ScopeFilter, useOpenPeriod, useScope } from "./period.tsx";

const PAGE = 50;
const OUTCOMES: Model<"Outcome">[] = ["ok", "tool_error", "denied", "invalid", "payment_required", "error", "unknown"];

type Entry = Model<"AuditRecord">;

export function Audit(): ReactNode {
  const api = useApi();
  const { get } = useParameters();
  const scope = useScope();
  const filters = {
    ...scope,
    ...useOpenPeriod(),
    action: get("action")?.trim(),
    resource: get("resource")?.trim(),
    actor: get("actor")?.trim(),
    requestId: get("request")?.trim(),
    outcome: get("outcome") as Model<"Outcome">,
    changes: !!get("changes"),
  };
  const loaded = useGet(
    "GET /audit",
    { query: { ...filters, limit: PAGE, cursor: get("cursor") } },
    { keepsPrevious: true },
  );
  const save = async (): Promise<void> =>
    saveFile("audit.jsonl", await api.file("GET /audit", { query: { ...filters, format: "jsonl" } }));
  const open = get("open");
  return (
    <Page
      title="Audit"
      intro={`Every call and every change made in ${scope.project ? `the project ${scope.project}` : "any project"}, newest first. A filter takes a whole name.`}
      actions={<Action run={save}>Save as JSON Lines</Action>}
    >
      <Split panel={open && <OpenRecord key={open} id={open} />}>
        <Filters>
          <TextFilter name="resource" label="Tool or resource" />
          <TextFilter name="actor" label="User" />
          <TextFilter name="action" label="Action" />
          <TextFilter name="request" label="Request id" />
          <ChoiceFilter name="outcome" label="Outcome" otherwise="any" choices={OUTCOMES} />
          <PeriodFilters />
          <FlagFilter name="changes" label="Only changes" />
          <ScopeFilter />
        </Filters>
        <Await loaded={loaded}>
          {({ records, nextCursor }) => (
            <>
              <Table
                label="Records"
                rows={records}
                keyOf={({ id }) => id}
                empty="No record matches."
                columns={[
                  {
                    title: "What",
                    cell: (record) => (
                      <>
                        <Opener id={record.id}>{titleOf(record)}</Opener>
                        <p className="faint clamped">{record.cause}</p>
                      </>
                    ),
                  },
                  { title: "Outcome", cell: ({ outcome }) => <Status word={outcome} /> },
                  { title: "User", cell: ({ actor }) => actor },
                  !scope.project && { title: "Project", look: "minor", cell: ({ project }) => project },
                  { title: "Time", look: "minor", cell: ({ time }) => <Time seconds={time} /> },
                ]}
              />
              <Pager next={nextCursor} />
            </>
          )}
        </Await>
      </Split>
    </Page>
  );
}

function titleOf({ action, resource, count }: Entry): string {
  return `${action} ${resource}${count ? `, ${counted(count, "time")}` : ""}`;
}

function OpenRecord({ id }: { id: string }): ReactNode {
  // Each reading of what was recorded leaves a record of its own.
  const loaded = useGet("GET /audit/{id}", { path: { id }, query: { org: useOtherOrg() } }, { isSettled: true });
  return (
    <Panel title={loaded.data ? titleOf(loaded.data) : "Record"}>
      <Await loaded={loaded}>
        {(record) => (
          <>
            {record.cause && (
              <Notice tone="bad">
                <HostText>{record.cause}</HostText>
              </Notice>
            )}
            <Facts
              of={{
                Outcome: (
                  <>
                    <Status word={record.outcome} /> {record.status} {record.code}
                  </>
                ),
                Time: (
                  <>
                    <Time seconds={record.time} />, for {number(record.durationMs)} ms
                  </>
                ),
                By: `${record.actor} (${record.auth}), in the project ${record.project}`,
                Install: record.install && `${record.source}/${record.install}, version ${record.version}`,
                Fee: record.metered && dollars(record.cents ?? 0),
                Request: <code>{record.requestId}</code>,
                "Made by": record.parent && <Opener id={record.parent}>another call</Opener>,
              }}
            />
            <Part title="Details">{record.details && <Value value={record.details} />}</Part>
            <Part title="Calls that it made">
              {record.nested.length > 0 && (
                <CallTree byParent={Map.groupBy(record.nested, ({ parent }) => parent)} parent={record.id} />
              )}
            </Part>
            <Part title="Recorded arguments">
              {record.arguments !== undefined && <Value value={record.arguments} />}
            </Part>
            <Part title="Recorded result">{record.result !== undefined && <Value value={record.result} />}</Part>
            <Part title="Log">{record.lines.length > 0 && <LogLines lines={record.lines} />}</Part>
            <Part title="Other requests with its id">
              {record.others.length > 0 && <CallTree byParent={new Map([["", record.others]])} parent="" />}
            </Part>
          </>
        )}
      </Await>
    </Panel>
  );
}

function Part({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    children && (
      <section className="stack tight" aria-label={title}>
        <h3>{title}</h3>
        {children}
      </section>
    )
  );
}

function CallTree({ byParent, parent }: { byParent: Map<unknown, Entry[]>; parent: string }): ReactNode {
  const calls = byParent.get(parent);
  return (
    calls && (
      <ul className="calls">
        {calls.map((call) => (
          <li key={call.id}>
            <Opener id={call.id}>{call.resource}</Opener> <Status word={call.outcome} />{" "}
            <span className="faint">
              {number(call.durationMs)} ms {call.cause}
            </span>
            <CallTree byParent={byParent} parent={call.id} />
          </li>
        ))}
      </ul>
    )
  );
}
