import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api, type Me, query, type Tool } from "../api.ts";
import { useAction, useGet, usePaging, useSettled } from "../hooks.ts";
import { Await, Check, Choice, Failure, Json, Pager, Panel, Search, Status, Table } from "../parts.tsx";
import { Trial } from "./trial.tsx";

interface Version {
  digest: string;
  source: string;
  install: string;
  version: number;
  definition: unknown;
  binding?: unknown;
}
interface Change {
  name: string;
  approved?: Version;
  current: Version;
}

function Review({ change, approve }: { change: Change; approve?: () => void }): VNode {
  const side = (title: string, version?: Version): VNode => (
    <div class="stack">
      <strong>
        {title}
        {version && `: ${version.source}/${version.install}, version ${version.version}`}
      </strong>
      {version ? <Json value={version.definition} /> : <p class="faint">Nothing offered this name then.</p>}
      {version?.binding !== undefined && (
        <>
          <p class="faint">What a call does</p>
          <Json value={version.binding} />
        </>
      )}
    </div>
  );
  return (
    <section class="card" aria-label={`Review ${change.name}`}>
      <div class="row spread">
        <h2 class="warn">{change.name} has changed since it was pinned, and is off</h2>
        {approve && (
          <button type="button" class="primary" onClick={approve}>
            Approve this version
          </button>
        )}
      </div>
      <div class="split">
        {side("Approved", change.approved)}
        {side("Now", change.current)}
      </div>
    </section>
  );
}

function Details({ tool, close }: { tool: Tool; close: () => void }): VNode {
  return (
    <Panel title={tool.name} close={close}>
      <p class="faint">
        From {tool.source}/{tool.install}
        {tool.shadows &&
          `. It shadows the tool of this name in ${tool.shadows.map(({ source, install }) => `${source}/${install}`).join(", ")}`}
      </p>
      <p class="prose">{tool.description}</p>
      {tool.activated && tool.dispatchable ? (
        <Trial tool={tool} />
      ) : (
        <p class="notice warn">
          {tool.dispatchable ? "To try it, an admin has to switch it on." : "Its source says that it cannot be called."}
        </p>
      )}
      <details>
        <summary>Its schema</summary>
        <Json value={tool.inputSchema ?? {}} />
      </details>
    </Panel>
  );
}

export function Tools({ me }: { me: Me }): VNode {
  const [[words, setWords], [source, setSource], [activated, setActivated], [open, setOpen]] = [
    useState(""),
    useState(""),
    useState(false),
    useState(""),
  ];
  const filters = query("", { q: useSettled(words), source, activated, limit: 50 });
  const paging = usePaging(filters);
  const list = useGet<{ tools: Tool[]; nextCursor?: string; incomplete?: string[] }>(
    `${filters}&cursor=${paging.cursor}`,
  );
  const changes = useGet<{ changes: Change[] }>("/activation/changes");
  const sources = new Set(
    useGet<{ installs: { source: string }[] }>("/installs").data?.installs.map((install) => install.source),
  );
  const action = useAction(() => {
    list.reload();
    changes.reload();
  });
  const change = (request: object): void => action.run(() => api("PUT", "/activation", request));
  const [isAdmin, shown] = [me.role !== "member", list.data?.tools.find((tool) => tool.name === open)];
  const isChanged = (name: string): boolean => !!changes.data?.changes.some((each) => each.name === name);
  const none =
    words || source || activated ? (
      "No tool matches. Try other words, or fewer filters."
    ) : (
      <>
        No tools yet. Enable a server in the <a href="#catalog">catalog</a>, add one by its URL under{" "}
        <a href="#installs">installs</a>, or write a plugin.
      </>
    );
  return (
    <div class="stack">
      {changes.data?.changes.slice(0, 5).map((each) => (
        <Review
          key={each.name}
          change={each}
          approve={
            isAdmin
              ? () => change({ activate: [each.name], reviewed: { [each.name]: each.current.digest } })
              : undefined
          }
        />
      ))}
      <div class="row">
        <Search label="Search tools" value={words} set={setWords} />
        <Choice label="Any source" words={[...sources]} set={setSource} />
        <Check value={activated} set={setActivated}>
          Only those that are on
        </Check>
      </div>
      <Failure error={action.error} />
      <Await loaded={list}>
        {({ tools, nextCursor, incomplete }) => (
          <>
            {incomplete && (
              <p class="notice warn">
                The latest listing of {incomplete.join(", ")} failed. <a href="#installs">Installs</a> says why.
              </p>
            )}
            <div class="split">
              <Table headings={["On", "Tool", "Source"]} empty={none}>
                {tools.map((tool) => (
                  <tr key={tool.name}>
                    <td class="switch">
                      <input
                        type="checkbox"
                        aria-label={`Switch on ${tool.name}`}
                        checked={tool.activated}
                        disabled={!isAdmin || isChanged(tool.name)}
                        onChange={() => change({ [tool.activated ? "deactivate" : "activate"]: [tool.name] })}
                      />
                    </td>
                    <td>
                      <div class="row">
                        <button type="button" class="link" onClick={() => setOpen(tool.name)}>
                          {tool.name}
                        </button>
                        {isChanged(tool.name) && <Status word="changed" />}
                        {tool.shadows && <span class="badge">shadows {tool.shadows.length}</span>}
                        {tool.price && (
                          <span class="badge">
                            {tool.price.amount} {tool.price.currency}
                          </span>
                        )}
                      </div>
                      <p class="faint clamped">{tool.description}</p>
                    </td>
                    <td class="faint unbroken">{tool.source}</td>
                  </tr>
                ))}
              </Table>
              {shown && <Details key={shown.name} tool={shown} close={() => setOpen("")} />}
            </div>
            <Pager paging={paging} next={nextCursor} />
          </>
        )}
      </Await>
    </div>
  );
}
