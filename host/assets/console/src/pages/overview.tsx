import type { ReactNode } from "react";
import { useGet } from "../api/queries.ts";
import { useMe, useProject } from "../app/caller.ts";
import { Await } from "../ui/await.tsx";
import { CallsByDay } from "../ui/chart.tsx";
import { counted, daysAgo, dollars, Status, startOfDay } from "../ui/format.tsx";
import { InstallLink, Link, ToolLink } from "../ui/link.tsx";
import { HostText, Notice } from "../ui/notice.tsx";
import { Card, Page } from "../ui/page.tsx";
import { Budgets } from "./budgets.tsx";
import { shownStatus } from "./install/status.ts";

const DAYS = 30;
const MOST_SHOWN = 6;
const LIVE = { refreshMs: 30_000 };

export function Overview(): ReactNode {
  const { isAdmin } = useMe();
  return (
    <Page title="Overview">
      <FirstSteps />
      <div className="cards">
        <WaitingApprovals />
        {isAdmin ? <FailingInstalls /> : <OwnTools />}
        {isAdmin && <ChangedPins />}
      </div>
      {isAdmin && (
        <>
          <Calls />
          <Spending />
        </>
      )}
    </Page>
  );
}

/** It is shown until the org has made a call. */
function FirstSteps(): ReactNode {
  const { isAdmin } = useMe();
  const isNew = useGet("GET /usage", {}, { isWanted: isAdmin }).data?.calls === 0;
  const anyTool = useGet("GET /", { query: { limit: 1 } }, { isWanted: isNew }).data?.tools[0];
  const toolThatIsOn = useGet("GET /", { query: { limit: 1, activated: true } }, { isWanted: isNew }).data?.tools[0];
  if (!isNew) return null;
  return (
    <Card title="Make a first call">
      <ol className="steps">
        <li className={anyTool && "done"}>
          <Link to="/installs/add">Add a source of tools</Link>, or start with{" "}
          <Link to="/installs/add/plugin">a small plugin</Link> that needs nothing else.
        </li>
        <li className={toolThatIsOn && "done"}>
          <Link to="/tools">Switch a tool on</Link>. New tools start off.
        </li>
        <li>
          {toolThatIsOn ? (
            <>
              Try <ToolLink name={toolThatIsOn.name} />.
            </>
          ) : (
            "Try it."
          )}
        </li>
        <li>
          <Link to="/connect">Connect a client</Link>, so that your agents can call it.
        </li>
      </ol>
    </Card>
  );
}

interface ShortlistProps {
  items: { key: string; content: ReactNode }[];
  allIsWell: string;
  all: string;
}

function Shortlist({ items, allIsWell, all }: ShortlistProps): ReactNode {
  if (items.length === 0) return <Notice tone="good">{allIsWell}</Notice>;
  return (
    <ul className="shortlist">
      {items.slice(0, MOST_SHOWN).map(({ key, content }) => (
        <li key={key}>{content}</li>
      ))}
      {items.length > MOST_SHOWN && (
        <li>
          <Link to={all}>See the others</Link>
        </li>
      )}
    </ul>
  );
}

function WaitingApprovals(): ReactNode {
  return (
    <Card title="Waiting approvals">
      <Await loaded={useGet("GET /approvals", { query: { state: "pending" } }, LIVE)}>
        {({ approvals }) => (
          <Shortlist
            allIsWell="No call is waiting."
            all="/approvals"
            items={approvals.map(({ id, tool, user, mayDecide }) => ({
              key: id,
              content: (
                <>
                  <Link to={`/approvals/${id}`}>{tool}</Link> for {user}{" "}
                  {mayDecide && <span className="badge warn">needs you</span>}
                </>
              ),
            }))}
          />
        )}
      </Await>
    </Card>
  );
}

function FailingInstalls(): ReactNode {
  return (
    <Card title="Failing installs">
      <Await loaded={useGet("GET /installs/health", {}, LIVE)}>
        {({ installs }) => (
          <Shortlist
            allIsWell={
              installs.length > 0
                ? `Nothing is failing, of ${counted(installs.length, "install")}.`
                : "Nothing is installed yet."
            }
            all="/installs"
            items={installs
              .filter((install) => shownStatus(install.status, install.failing) !== "ok")
              .map(({ source, name, shared, status, failing, reason, lastError }) => ({
                key: `${source}/${name}/${shared}`,
                content: (
                  <>
                    <InstallLink source={source} name={name} /> <Status word={shownStatus(status, failing)} />
                    <p className="faint clamped">
                      <HostText>{(status === "ok" ? lastError?.cause : reason) ?? ""}</HostText>
                    </p>
                  </>
                ),
              }))}
          />
        )}
      </Await>
    </Card>
  );
}

function ChangedPins(): ReactNode {
  const project = useProject();
  return (
    <Card title="Changed pins">
      <Await loaded={useGet("GET /activation/changes", {}, LIVE)}>
        {({ changes }) => (
          <Shortlist
            allIsWell={`No pinned tool has changed in the project ${project}.`}
            all="/tools/changed"
            items={changes.map(({ name }) => ({
              key: name,
              content: (
                <>
                  <Link to="/tools/changed" with={{ open: name }}>
                    {name}
                  </Link>{" "}
                  is off until it is reviewed
                </>
              ),
            }))}
          />
        )}
      </Await>
    </Card>
  );
}

function OwnTools(): ReactNode {
  return (
    <Card title="Your tools" actions={<Link to="/connect">Connect a client</Link>}>
      <Await loaded={useGet("GET /", { query: { activated: true, limit: MOST_SHOWN + 1 } })}>
        {({ tools }) =>
          tools.length === 0 ? (
            <p className="empty">No tool is on for you in this project. An admin switches them on.</p>
          ) : (
            <Shortlist
              allIsWell=""
              all="/tools"
              items={tools.map(({ name }) => ({ key: name, content: <ToolLink name={name} /> }))}
            />
          )
        }
      </Await>
    </Card>
  );
}

function Calls(): ReactNode {
  const from = daysAgo(DAYS - 1);
  return (
    <Card
      title={`Calls in the last ${DAYS} days`}
      actions={
        <Link to="/usage" with={{ everywhere: "1" }}>
          See the usage
        </Link>
      }
    >
      <Await loaded={useGet("GET /usage", { query: { groupBy: "day", since: startOfDay(from) } }, LIVE)}>
        {({ calls, cents, groups }) => (
          <>
            <p>
              <strong className="figure">{counted(calls, "call")}</strong> and {dollars(cents)} in fees, in all projects
            </p>
            <CallsByDay groups={groups ?? []} from={from} to={daysAgo(0)} />
          </>
        )}
      </Await>
    </Card>
  );
}

function Spending(): ReactNode {
  return (
    <Card title="Budgets" actions={<Link to="/limits">Change the budgets</Link>}>
      <Await loaded={useGet("GET /policy")}>{({ budgets }) => <Budgets budgets={budgets ?? []} />}</Await>
    </Card>
  );
}
