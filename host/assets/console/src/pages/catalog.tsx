import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { api, type Me, query } from "../api.ts";
import { useAction, useGet, usePaging, useSettled } from "../hooks.ts";
import { Await, Check, Failure, Form, Outside, Pager, Search, Status } from "../parts.tsx";

const PAGE = 24;
const MARKS = ["featured", "official", "hidden"] as const;

interface Input {
  name: string;
  description?: string;
  required: boolean;
  secret: boolean;
  default?: string;
}
interface Listing extends Record<(typeof MARKS)[number], boolean> {
  id: string;
  name: string;
  title?: string;
  description: string;
  version: string;
  status: string;
  site?: string;
  repo?: string;
  remotes?: { transport: string; inputs?: Input[] }[];
}
interface Server {
  id: string;
  listing?: string;
  status: string;
  tools: number;
}

function Card({
  listing,
  server,
  me,
  changed,
}: {
  listing: Listing;
  server?: Server;
  me: Me;
  changed: () => void;
}): VNode {
  const [action, [isAsking, setAsking]] = [useAction(changed), useState(false)];
  const remote = listing.remotes?.find(({ transport }) => transport === "streamable-http");
  const enable = async (inputs: Record<string, string>): Promise<unknown> =>
    remote?.inputs && !isAsking ? setAsking(true) : api("POST", "/mcp/servers", { listing: listing.id, inputs });
  const curate = (change: object): void =>
    action.run(() => api("PATCH", `/catalog/${encodeURIComponent(listing.id)}`, change));
  return (
    <article class="card" aria-label={listing.name}>
      <div>
        <div class="row">
          <h2>{listing.title ?? listing.name.split("/").at(-1)}</h2>
          {MARKS.filter((mark) => listing[mark]).map((mark) => (
            <span key={mark} class="badge">
              {mark}
            </span>
          ))}
          {listing.status !== "active" && <Status word={listing.status} />}
        </div>
        <p class="faint">
          {listing.name} {listing.version} <Outside url={listing.site ?? listing.repo ?? ""}>site</Outside>
        </p>
      </div>
      <p>{listing.description}</p>
      {server ? (
        <p>
          Enabled as <a href="#tools">{server.id}</a> <Status word={server.status} />
        </p>
      ) : !remote ? (
        <p class="faint">It has no Streamable HTTP remote. Run its package, and add that by its URL.</p>
      ) : (
        me.role !== "member" && (
          <Form action={action} submit={enable}>
            {isAsking &&
              remote.inputs?.map((input) => (
                <label key={input.name}>
                  {input.name}
                  <input
                    name={input.name}
                    {...(input.secret ? { type: "password" } : { type: "text" })}
                    autocomplete="off"
                    required={input.required && !input.default}
                    placeholder={input.default}
                  />
                  <span class="faint">{input.description}</span>
                </label>
              ))}
            <div>
              <button type="submit" class="primary">
                {action.isBusy ? "Enabling…" : "Enable"}
              </button>
            </div>
          </Form>
        )
      )}
      <Failure error={action.error} />
      {me.role === "superadmin" && (
        <div class="row faint">
          {MARKS.map((mark) => (
            <Check key={mark} value={listing[mark]} set={(value) => curate({ [mark]: value })}>
              {mark}
            </Check>
          ))}
        </div>
      )}
    </article>
  );
}

function Sync({ done }: { done: () => void }): VNode {
  const [action, [pages, setPages]] = [useAction(done), useState(0)];
  useEffect(() => {
    if (!action.isBusy) return;
    const timer = setInterval(
      () =>
        api<{ pages?: number }>("GET", "/catalog/sync").then(
          (sync) => setPages(sync.pages ?? 0),
          () => {},
        ),
      1000,
    );
    return () => clearInterval(timer);
  }, [action.isBusy]);
  return (
    <>
      <button type="button" disabled={action.isBusy} onClick={() => action.run(() => api("POST", "/catalog/sync"))}>
        {action.isBusy ? `Read ${pages} pages…` : "Sync with the registry"}
      </button>
      <Failure error={action.error} />
    </>
  );
}

export function Catalog({ me }: { me: Me }): VNode {
  const [[words, setWords], [official, setOfficial]] = [useState(""), useState(false)];
  const filters = query("/catalog", { q: useSettled(words), official, limit: PAGE });
  const paging = usePaging(filters);
  const list = useGet<{ catalog: Listing[]; total: number; offset: number }>(`${filters}&offset=${paging.cursor}`);
  const servers = useGet<{ servers: Server[] }>("/mcp/servers");
  const changed = (): void => {
    list.reload();
    servers.reload();
  };
  return (
    <div class="stack">
      <div class="row">
        <Search label="Search public MCP servers" value={words} set={setWords} />
        <Check value={official} set={setOfficial}>
          Only official
        </Check>
        {me.role === "superadmin" && <Sync done={list.reload} />}
      </div>
      <Await loaded={list}>
        {({ catalog, total, offset }) =>
          total === 0 ? (
            <p class="sheet empty">
              {words || official
                ? "Nothing matches. Try a shorter word."
                : "The catalog is empty. A SuperAdmin can fill it by syncing with the registry."}
            </p>
          ) : (
            <>
              <p class="faint">
                {offset + 1} to {offset + catalog.length} of {total.toLocaleString()}
              </p>
              <div class="shelf">
                {catalog.map((listing) => (
                  <Card
                    key={listing.id}
                    listing={listing}
                    me={me}
                    changed={changed}
                    server={servers.data?.servers.find((server) => server.listing === listing.id)}
                  />
                ))}
              </div>
              <Pager paging={paging} next={offset + PAGE < total ? `${offset + PAGE}` : undefined} />
            </>
          )
        }
      </Await>
    </div>
  );
}
