import type { ReactNode } from "react";
import { useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useMe, useOtherOrg } from "../app/caller.ts";
import { Await } from "../ui/await.tsx";
import { Filters, FlagFilter, matchesWords, TextFilter } from "../ui/filters.tsx";
import { number, Status } from "../ui/format.tsx";
import { installPath, Link } from "../ui/link.tsx";
import { HostText } from "../ui/notice.tsx";
import { Page } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Table } from "../ui/table.tsx";
import { shownStatus } from "./install/status.ts";

type Install = Model<"InstallSummary">;

function keyOf({ source, name, shared }: Pick<Install, "source" | "name" | "shared">): string {
  return `${source}/${name}/${shared}`;
}

export function Installs(): ReactNode {
  const { isAdmin } = useMe();
  const org = useOtherOrg();
  const { get } = useParameters();
  const loaded = useGet("GET /installs", { query: { org } });
  const report = useGet("GET /installs/health", { query: { org } }, { isWanted: isAdmin }).data;
  const health = new Map(report?.installs.map((install) => [keyOf(install), install]));
  const statusOf = (install: Install): string => shownStatus(install.status, health.get(keyOf(install))?.failing);
  const isShown = (install: Install): boolean =>
    matchesWords(get("q"), `${install.source}/${install.name}`) &&
    (!get("failing") || statusOf(install) !== "ok") &&
    (isAdmin || install.source !== "skill");

  const name = (install: Install): ReactNode => (
    <>
      {org ? (
        `${install.source}/${install.name}`
      ) : (
        <Link className="name" to={installPath(install)}>
          {install.source}/{install.name}
        </Link>
      )}{" "}
      {install.shared && <span className="badge">shared</span>}{" "}
      {install.requireUserCredential && <span className="badge">needs your account</span>}
      {install.status !== "ok" && install.reason && (
        <p className="faint clamped">
          <HostText>{install.reason}</HostText>
        </p>
      )}
    </>
  );
  const count = (install: Install, what: "calls" | "errors"): string => {
    const day = health.get(keyOf(install))?.day;
    return day ? number(day[what]) : "";
  };
  return (
    <Page
      title={isAdmin ? "Installs" : "Accounts"}
      intro={
        isAdmin
          ? "An install is a source of tools, with its config, grants and secrets. It serves every project."
          : "Connect your own account to a service, and your calls to it act as you."
      }
      actions={
        isAdmin &&
        !org && (
          <Link className="button primary" to="/installs/add">
            Add a source
          </Link>
        )
      }
    >
      <Filters>
        <TextFilter name="q" label="Search installs" isWide />
        {isAdmin && <FlagFilter name="failing" label="Only those that fail" />}
      </Filters>
      <Await loaded={loaded}>
        {({ installs }) => (
          <Table
            label="Installs"
            rows={installs.filter(isShown)}
            keyOf={keyOf}
            empty={installs.length > 0 ? "No install matches." : "Nothing is installed yet."}
            columns={[
              { title: "Install", cell: name },
              { title: "Health", cell: (install) => <Status word={statusOf(install)} /> },
              { title: "Tools", look: "number", cell: ({ toolCount }) => number(toolCount) },
              isAdmin && { title: "Calls in a day", look: "number", cell: (install) => count(install, "calls") },
              isAdmin && { title: "Errors", look: "number", cell: (install) => count(install, "errors") },
            ]}
          />
        )}
      </Await>
    </Page>
  );
}
