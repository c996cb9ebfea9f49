import type { ReactNode } from "react";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useMe, useProject } from "../app/caller.ts";
import type { Schema } from "../forms/schema.ts";
import { Switch } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { ChoiceFilter, Filters, FlagFilter, TextFilter } from "../ui/filters.tsx";
import { counted } from "../ui/format.tsx";
import { InstallLink, Link } from "../ui/link.tsx";
import { Notice } from "../ui/notice.tsx";
import { Facts, Page, Panel, Split } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Opener, Pager, Table } from "../ui/table.tsx";
import { RawJson } from "../ui/value.tsx";
import { ActivationSwitch, SwitchAll, useChangedNames } from "./activation.tsx";
import { ToolTrial } from "./trial.tsx";

const PAGE = 50;

type Tool = Model<"Tool">;

export function Tools(): ReactNode {
  const { isAdmin } = useMe();
  const project = useProject();
  const { get } = useParameters();
  const filters = { q: get("q"), source: get("source"), activated: !isAdmin || get("on") ? true : undefined };
  const list = useGet("GET /", { query: { ...filters, limit: PAGE, cursor: get("cursor") } }, { keepsPrevious: true });
  const changed = useChangedNames() ?? [];
  const sources = useGet("GET /installs").data?.installs.map(({ source }) => source) ?? [];
  const open = get("open");
  const isFiltered = filters.q || filters.source || get("on");
  const none = isAdmin ? (
    <>
      There are no tools yet. <Link to="/installs/add">Add a source</Link>.
    </>
  ) : (
    "No tool is on for you in this project."
  );

  return (
    <Page
      title="Tools"
      intro={`Agents in the project ${project} can call the tools that are on.`}
      actions={
        isAdmin && (
          <Link className="button primary" to="/installs/add">
            Add a source
          </Link>
        )
      }
    >
      {changed.length > 0 && (
        <Notice tone="warn">
          <Link to="/tools/changed">Review {counted(changed.length, "changed tool")}</Link>, which will stay off until
          then.
        </Notice>
      )}
      <Split
        panel={
          open &&
          list.data && <OpenTool key={open} name={open} listed={list.data.tools.find(({ name }) => name === open)} />
        }
      >
        <Filters>
          <TextFilter name="q" label="Search tools" isWide />
          <ChoiceFilter name="source" label="Source" otherwise="any" choices={sources} />
          {isAdmin && <FlagFilter name="on" label="Only those that are on" />}
        </Filters>
        <Await loaded={list}>
          {({ tools, nextCursor, incomplete, notice }) => (
            <>
              {notice && <Notice>{notice}</Notice>}
              {incomplete && (
                <Notice tone="warn">
                  The latest listing of {incomplete.join(", ")} failed. <Link to="/installs">See why</Link>.
                </Notice>
              )}
              <Table
                label="Tools"
                rows={tools}
                keyOf={({ name }) => name}
                empty={isFiltered ? "No tool matches. Try other words, or fewer filters." : none}
                columns={[
                  isAdmin && {
                    title: "On",
                    look: "tight",
                    cell: ({ name, activated }) => <ActivationSwitch name={name} isOn={activated} />,
                  },
                  { title: "Tool", cell: (tool) => <Summary tool={tool} /> },
                  {
                    title: "Install",
                    look: "minor",
                    cell: ({ source, install }) => <InstallLink source={source} name={install} />,
                  },
                ]}
              />
              <div className="row spread">
                <Pager next={nextCursor} />
                <SwitchAll of={tools} />
              </div>
            </>
          )}
        </Await>
      </Split>
    </Page>
  );
}

function Summary({ tool }: { tool: Tool }): ReactNode {
  return (
    <>
      <Opener id={tool.name} />{" "}
      {tool.price && <span className="badge">{`${tool.price.amount} ${tool.price.currency}`}</span>}
      <p className="faint clamped">{tool.description.slice(0, 300)}</p>
    </>
  );
}

function OpenTool({ name, listed }: { name: string; listed?: Tool }): ReactNode {
  // A search for a tool's exact name gives that tool first.
  const found = useGet("GET /", { query: { q: name, limit: 1 } }, { isWanted: !listed });
  const details = (tool?: Tool): ReactNode =>
    tool?.name === name ? <Details tool={tool} /> : <p className="empty">You have no tool of this name.</p>;
  return (
    <Panel title={name}>
      {listed ? details(listed) : <Await loaded={found}>{({ tools }) => details(tools[0])}</Await>}
    </Panel>
  );
}

function Details({ tool }: { tool: Tool }): ReactNode {
  const { isAdmin } = useMe();
  return (
    <>
      <p className="prose">{tool.description}</p>
      <Facts
        of={{
          Install: <InstallLink source={tool.source} name={tool.install} />,
          Hides: tool.shadows?.map(({ source, install }) => `${source}/${install}`).join(", "),
          Price: tool.price && `${tool.price.amount} ${tool.price.currency} a call`,
          On: isAdmin && <ActivationSwitch name={tool.name} isOn={tool.activated} />,
          Pinned: isAdmin && tool.activated && <Pin name={tool.name} />,
        }}
      />
      {!tool.dispatchable && <Notice tone="warn">Its source says that it cannot be called.</Notice>}
      {tool.dispatchable && !tool.activated && (
        <Notice tone="warn">It is off in this project, so it cannot be tried.</Notice>
      )}
      {tool.dispatchable && tool.activated && (
        <ToolTrial name={tool.name} schema={tool.inputSchema as Schema | undefined} />
      )}
      <RawJson title="Its definition" value={tool} />
    </>
  );
}

function Pin({ name }: { name: string }): ReactNode {
  const api = useApi();
  const project = useProject();
  return (
    <Await loaded={useGet("GET /activation/projects")}>
      {({ projects }) => (
        <Switch
          label="It goes off if its definition changes"
          showsLabel
          isOn={projects[project]?.pinned.includes(name) ?? false}
          set={(pin) => api("PUT /activation", { body: { activate: [name], pin } })}
        />
      )}
    </Await>
  );
}
