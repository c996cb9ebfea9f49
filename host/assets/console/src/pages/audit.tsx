import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { query } from "../api.ts";
import { useGet, usePaging, useSettled } from "../hooks.ts";
import { Await, Check, Choice, Json, Pager, Panel, Search, Status, Table, Time } from "../parts.tsx";

const OUTCOMES = ["ok", "tool_error", "denied", "invalid", "payment_required", "error", "unknown"];

interface Entry {
  id: string;
  time: number;
  actor: string;
  action: string;
  resource: string;
  outcome: string;
  durationMs: number;
  count?: number;
}

export function Audit(): VNode {
  const [[resource, setResource], [actor, setActor], [outcome, setOutcome], [changes, setChanges]] = [
    useState(""),
    useState(""),
    useState(""),
    useState(false),
  ];
  const filters = query("/audit", {
    resource: useSettled(resource),
    actor: useSettled(actor),
    outcome,
    changes,
    limit: 50,
  });
  const [paging, [open, setOpen]] = [usePaging(filters), useState<Entry | undefined>(undefined)];
  const list = useGet<{ records: Entry[]; nextCursor?: string }>(`${filters}&cursor=${paging.cursor}`);
  return (
    <div class="stack">
      <div class="row">
        <Search label="A tool's whole name" value={resource} set={setResource} />
        <Search label="A user" value={actor} set={setActor} />
        <Choice label="Any outcome" words={OUTCOMES} set={setOutcome} />
        <Check value={changes} set={setChanges}>
          Only changes
        </Check>
        <button type="button" onClick={list.reload}>
          Read again
        </button>
      </div>
      <Await loaded={list}>
        {({ records, nextCursor }) => (
          <>
            <div class="split">
              <Table
                headings={["Time", "User", "Action", "Resource", "Outcome", "ms"]}
                empty="No record matches. The filters take whole names."
              >
                {records.map((record) => (
                  <tr key={record.id}>
                    <td>
                      <button type="button" class="link" onClick={() => setOpen(record)}>
                        <Time seconds={record.time} />
                      </button>
                    </td>
                    <td>{record.actor}</td>
                    <td>{record.action}</td>
                    <td>{record.resource}</td>
                    <td>
                      <Status word={record.outcome} />
                      {record.count ? ` × ${record.count}` : null}
                    </td>
                    <td>{record.durationMs}</td>
                  </tr>
                ))}
              </Table>
              {open && (
                <Panel key={open.id} title={`Record ${open.id}`} close={() => setOpen(undefined)}>
                  <Json value={open} />
                </Panel>
              )}
            </div>
            <Pager paging={paging} next={nextCursor} />
          </>
        )}
      </Await>
    </div>
  );
}
