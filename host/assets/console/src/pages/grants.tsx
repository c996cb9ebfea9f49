import type { ReactNode } from "react";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useMe, useOtherOrg } from "../app/caller.ts";
import { Action } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { Time } from "../ui/format.tsx";
import { Page } from "../ui/page.tsx";
import { Table } from "../ui/table.tsx";

export function Grants(): ReactNode {
  const api = useApi();
  const me = useMe();
  const end = ({ id, client, user }: Model<"Grant">): ReactNode => (
    <Action
      look="danger"
      label={`End the grant of ${client} for ${user}`}
      asks={{ question: `Stop "${client}" from acting as ${user}?` }}
      run={() => api("DELETE /grants/{id}", { path: { id } })}
      done="Ended"
    >
      End
    </Action>
  );
  return (
    <Page
      title="Grants"
      intro="Each of these clients acts as a person who has signed in with it. Ending a grant stops its client at once."
    >
      <Await loaded={useGet("GET /grants", { query: { org: useOtherOrg() } })}>
        {({ grants }) => (
          <Table
            label="Grants"
            rows={grants}
            keyOf={({ id }) => id}
            empty="There are no grants. Signing in with a company's account makes one."
            columns={[
              { title: "Client", cell: ({ client }) => <bdi>{client}</bdi> },
              { title: "Sent to", look: "minor", cell: ({ destination }) => destination },
              { title: "User", cell: ({ user }) => user },
              { title: "Role", look: "minor", cell: ({ role }) => role },
              { title: "Made", look: "minor", cell: ({ createdAt }) => <Time seconds={createdAt} /> },
              { title: "Last confirmed", look: "minor", cell: ({ confirmedAt }) => <Time seconds={confirmedAt} /> },
              {
                title: "Change",
                look: "tight",
                cell: (grant) => (grant.id === me.grant ? "This browser" : end(grant)),
              },
            ]}
          />
        )}
      </Await>
    </Page>
  );
}
