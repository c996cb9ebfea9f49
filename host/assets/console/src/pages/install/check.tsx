import type { ReactNode } from "react";
import type { Model } from "../../api/types.ts";
import { Status } from "../../ui/format.tsx";
import { HostText, Notice } from "../../ui/notice.tsx";
import { Pre } from "../../ui/page.tsx";
import { Table } from "../../ui/table.tsx";

export function CheckSteps({ check }: { check: Model<"Check"> }): ReactNode {
  const failed = check.steps.find((step) => !step.ok);
  return (
    <>
      {failed ? (
        <Notice tone="bad">
          <p>
            <strong>The step "{failed.step}" failed.</strong> <HostText>{failed.fix ?? failed.detail}</HostText>
          </p>
          {failed.reply && <Pre>{failed.reply}</Pre>}
        </Notice>
      ) : (
        <Notice tone="good">Every step of the check passed.</Notice>
      )}
      <Table
        label="Steps of the check"
        rows={check.steps}
        keyOf={(_, index) => index}
        empty=""
        columns={[
          { title: "Step", look: "tight", cell: ({ step }) => step },
          { title: "Result", look: "tight", cell: ({ ok }) => <Status word={ok ? "ok" : "failed"} /> },
          { title: "Detail", cell: ({ detail }) => <HostText>{detail}</HostText> },
        ]}
      />
    </>
  );
}
