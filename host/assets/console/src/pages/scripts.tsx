import type { ReactNode } from "react";
import { problemOf } from "../api/client.ts";
import { useApi } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { code, formOf, required } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import { Status } from "../ui/format.tsx";
import { Link, OutsideLink } from "../ui/link.tsx";
import { Page } from "../ui/page.tsx";
import { Result } from "../ui/result.tsx";
import { Table } from "../ui/table.tsx";
import { LongText } from "../ui/value.tsx";

const SCRIPT = formOf<Model<"RunRequest">>({ code: required(code("Script", "typescript", "Ctrl and Enter runs it.")) });

const EXAMPLE = {
  code: `// Call a tool as in: const reply = await tools["demo_get-sum"]({ a: 2, b: 3 });
const squares = [1, 2, 3].map((n) => ({ n, square: n * n }));
console.log(\`made \${squares.length} rows\`);
return squares;
`,
};

export function Scripts(): ReactNode {
  const api = useApi();
  return (
    <Page
      title="Scripts"
      intro="A script is TypeScript that calls your tools. Each of its calls is real, and is checked and recorded like any other."
    >
      <div className="card">
        <Form
          draft="The script"
          isScratch
          shape={SCRIPT}
          stored={EXAMPLE}
          verb="Run"
          submit={(body) => api("POST /run", { body })}
          explain={(error) => <Account {...problemOf(error)} />}
          result={(report) => (
            <>
              <Result result={report.result} />
              <Account {...report} />
            </>
          )}
        />
      </div>
    </Page>
  );
}

function Account({ logs = [], calls = [] }: Partial<Model<"ScriptReport">>): ReactNode {
  return (
    <>
      {logs.length > 0 && <LongText text={logs.join("\n")} />}
      {calls.length > 0 && (
        <Table
          label="Its calls"
          rows={calls}
          keyOf={(_, index) => index}
          empty=""
          columns={[
            { title: "Call", cell: ({ name }) => name },
            { title: "Outcome", cell: ({ outcome }) => <Status word={outcome} /> },
            {
              title: "Cause",
              cell: ({ code, approval, url }) => (
                <>
                  {code} {approval && <Link to={`/approvals/${approval.id}`}>See the approval</Link>}
                  {url && <OutsideLink url={url}>Sign in at the service</OutsideLink>}
                </>
              ),
            },
          ]}
        />
      )}
    </>
  );
}
