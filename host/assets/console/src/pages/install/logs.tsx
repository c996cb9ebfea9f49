import type { ReactNode } from "react";
import { useGet } from "../../api/queries.ts";
import type { Model } from "../../api/types.ts";
import { Await } from "../../ui/await.tsx";
import { Status, Time } from "../../ui/format.tsx";
import { Link } from "../../ui/link.tsx";
import { Card } from "../../ui/page.tsx";
import { Table } from "../../ui/table.tsx";
import type { TabProps } from "./page.tsx";

export function LogLines({ lines }: { lines: Model<"LogLine">[] }): ReactNode {
  return (
    <Table
      label="Log"
      rows={lines}
      keyOf={(_, index) => index}
      empty="It has written nothing lately."
      columns={[
        { title: "Time", look: "tight", cell: ({ time }) => <Time seconds={time} /> },
        { title: "Level", look: "tight", cell: ({ level }) => <Status word={level} /> },
        { title: "Message", cell: ({ message }) => <code className="prose">{message}</code> },
        {
          title: "Call",
          look: "minor",
          cell: ({ requestId }) =>
            requestId && (
              <Link to="/audit" with={{ open: requestId, everywhere: "1" }}>
                Record
              </Link>
            ),
        },
      ]}
    />
  );
}

export function Logs({ path }: TabProps): ReactNode {
  return (
    <Card title="Logs" intro="What its code has written, and its failed calls, newest first.">
      <Await loaded={useGet("GET /installs/{source}/{name}/logs", { path }, { refreshMs: 5000 })}>
        {({ lines }) => <LogLines lines={lines} />}
      </Await>
    </Card>
  );
}
