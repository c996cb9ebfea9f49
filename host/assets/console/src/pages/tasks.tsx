import type { ReactNode } from "react";
import { Refusal } from "../api/client.ts";
import { useApi, useGet } from "../api/queries.ts";
import { Action } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { Status, Time } from "../ui/format.tsx";
import { Failure } from "../ui/notice.tsx";
import { Facts, Page, Panel, Split } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Result } from "../ui/result.tsx";
import { Opener, Pager, Table } from "../ui/table.tsx";
import { Questions } from "./questions.tsx";

const LIVE = { refreshMs: 2000 };

export function Tasks(): ReactNode {
  const { get } = useParameters();
  const open = get("open");
  return (
    <Page
      title="Tasks"
      intro="A task is a call that runs on while you are away. These are the ones that you began with this sign-in, in this project."
    >
      <Split panel={open && <Task key={open} id={open} />}>
        <Await loaded={useGet("GET /tasks", { query: { cursor: get("cursor") } }, LIVE)}>
          {({ tasks, nextCursor }) => (
            <>
              <Table
                label="Tasks"
                rows={tasks}
                keyOf={({ id }) => id}
                empty='You have no tasks. To begin one, tick "As a task" when you try a tool.'
                columns={[
                  { title: "Tool", cell: ({ id, name }) => <Opener id={id}>{name}</Opener> },
                  { title: "Status", cell: ({ status }) => <Status word={status} /> },
                  { title: "Begun", look: "minor", cell: ({ createdAt }) => <Time seconds={createdAt} /> },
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

function Task({ id }: { id: string }): ReactNode {
  const api = useApi();
  const path = { id };
  const loaded = useGet("GET /tasks/{id}", { path }, LIVE);
  return (
    <Panel title={loaded.data?.name ?? "Task"}>
      <Await loaded={loaded}>
        {({ status, message, createdAt, expiresAt, inputRequests, result, error }) => (
          <>
            <Facts
              of={{
                Status: <Status word={status} />,
                Progress: message,
                Begun: <Time seconds={createdAt} />,
                "Kept until": <Time seconds={expiresAt} />,
              }}
            />
            {status === "input_required" && (
              <Questions
                key={Object.keys(inputRequests ?? {}).join()}
                asked={inputRequests}
                answer={(inputResponses) => api("POST /tasks/{id}/answers", { path, body: { inputResponses } })}
              />
            )}
            {["completed", "tool_error"].includes(status) && (
              <Result result={result} isError={status === "tool_error"} />
            )}
            <Failure error={error && new Refusal(error)} />
            {["working", "input_required"].includes(status) && (
              <div>
                <Action
                  look="danger"
                  asks={{ question: "Stop this task?", detail: "What it has done so far is not undone." }}
                  run={() => api("POST /tasks/{id}/cancel", { path })}
                >
                  Stop the task
                </Action>
              </div>
            )}
          </>
        )}
      </Await>
    </Panel>
  );
}
