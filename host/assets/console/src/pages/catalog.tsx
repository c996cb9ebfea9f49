import { type ReactNode, useMemo, useState } from "react";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useMe } from "../app/caller.ts";
import { choice, flag, formOf, group, required, secret, text, usually } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import type { Schema } from "../forms/schema.ts";
import { Action, Switch } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { confirm } from "../ui/confirm.tsx";
import { Filters, FlagFilter, TextFilter } from "../ui/filters.tsx";
import { counted, number, Status } from "../ui/format.tsx";
import { InstallLink, OutsideLink } from "../ui/link.tsx";
import { Notice } from "../ui/notice.tsx";
import { Facts, Page, Panel, Split } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Opener, Pager, Table } from "../ui/table.tsx";
import { announce } from "../ui/toasts.tsx";
import { type Added, checked, useOpenAdded } from "./add/added.tsx";
import { ALLOW } from "./add/settings.ts";

const PAGE = 30;
const MARKS = ["featured", "official", "hidden"] as const;

type Listing = Model<"Listing">;

export function Catalog(): ReactNode {
  const { isOperator } = useMe();
  const { get } = useParameters();
  const offset = Number(get("cursor") ?? 0);
  const query = { q: get("q"), official: !!get("official"), featured: !!get("featured"), limit: PAGE, offset };
  const servers = useGet("GET /mcp/servers").data?.servers ?? [];
  const serverOf = (id: string): Model<"Server"> | undefined => servers.find(({ listing }) => listing === id);
  const open = get("open");
  const summary = (listing: Listing): ReactNode => (
    <>
      <Opener id={listing.id}>{listing.title ?? listing.name}</Opener>{" "}
      {[
        ...MARKS.filter((mark) => listing[mark]),
        ...(listing.status === "active" ? [] : [listing.status]),
        ...(serverOf(listing.id) ? ["enabled"] : []),
      ].map((word) => (
        <Status key={word} word={word} />
      ))}
      <p className="faint clamped">{listing.description}</p>
    </>
  );
  return (
    <Page
      title="Catalog"
      intro="The catalog is a copy of an MCP registry. Its listings are their publishers' own words."
      actions={isOperator && <Sync />}
    >
      <Split panel={open && <OpenListing key={open} id={open} server={serverOf(open)} />}>
        <Filters>
          <TextFilter name="q" label="Search the catalog" isWide />
          <FlagFilter name="official" label="Official" />
          <FlagFilter name="featured" label="Featured" />
        </Filters>
        <Await loaded={useGet("GET /catalog", { query }, { keepsPrevious: true })}>
          {({ catalog, total }) => (
            <>
              {total > 0 && <p className="faint">{counted(total, "listing")}</p>}
              <Table
                label="Listings"
                rows={catalog}
                keyOf={({ id }) => id}
                empty={
                  query.q || query.official || query.featured
                    ? "Nothing matches. Try fewer words."
                    : "The catalog is empty. A SuperAdmin fills it by syncing with the registry."
                }
                columns={[
                  { title: "Server", cell: summary },
                  { title: "Published as", look: "minor", cell: ({ name }) => name },
                ]}
              />
              <Pager next={offset + PAGE < total ? `${offset + PAGE}` : undefined} />
            </>
          )}
        </Await>
      </Split>
    </Page>
  );
}

function Sync(): ReactNode {
  const api = useApi();
  const [isRunning, setRunning] = useState(false);
  const pages = useGet("GET /catalog/sync", {}, { isWanted: isRunning, refreshMs: 1000 }).data?.pages;
  const sync = async (): Promise<void> => {
    setRunning(true);
    const { added, updated } = await api("POST /catalog/sync").finally(() => setRunning(false));
    announce({ success: `Synced: ${number(added ?? 0)} added, and ${number(updated ?? 0)} updated` });
  };
  return (
    <>
      {isRunning && <span className="faint">{counted(pages ?? 0, "page")} read</span>}
      <Action run={sync}>Sync with the registry</Action>
    </>
  );
}

function OpenListing({ id, server }: { id: string; server?: Model<"Server"> }): ReactNode {
  const { isOperator } = useMe();
  const loaded = useGet("GET /catalog/{id}", { path: { id } });
  return (
    <Panel title={loaded.data?.title ?? loaded.data?.name ?? id}>
      <Await loaded={loaded}>
        {(listing) => (
          <>
            <p className="prose">{listing.description}</p>
            {listing.status !== "active" && (
              <Notice tone="warn">
                Its publisher has {listing.status} it. {listing.statusMessage}
              </Notice>
            )}
            <Facts
              of={{
                "Published as": `${listing.name} ${listing.version}`,
                Site: listing.site && <OutsideLink url={listing.site}>{listing.site}</OutsideLink>,
                Repository: listing.repo && <OutsideLink url={listing.repo}>{listing.repo}</OutsideLink>,
                "Enabled as": server && <InstallLink source="mcp" name={server.id} />,
              }}
            />
            <Enable listing={listing} server={server} />
            {isOperator && <Curation listing={listing} />}
          </>
        )}
      </Await>
    </Panel>
  );
}

function fieldOf({
  name,
  description,
  secret: isSecret,
  choices,
  default: usual,
  required: isRequired,
}: Model<"Input">): Schema {
  const hint = description ?? undefined;
  const plain = isSecret ? secret(name, hint) : text(name, hint);
  const field = usually(choices?.length ? choice(name, choices, hint) : plain, usual);
  return isRequired && !usual ? required(field) : field;
}

type Enabling = Pick<Model<"ServerRequest">, "inputs" | "secret" | "stateless" | "allow">;

function Enable({ listing, server }: { listing: Listing; server?: Model<"Server"> }): ReactNode {
  const api = useApi();
  const openAdded = useOpenAdded();
  const remote = ["streamable-http", "sse"]
    .map((wanted) => listing.remotes?.find(({ transport }) => transport === wanted))
    .find(Boolean);
  const npm = listing.packages?.find(({ registry }) => registry === "npm");
  const shape = useMemo(() => {
    const inputs = (remote ?? npm)?.inputs ?? [];
    return formOf<Enabling>({
      inputs:
        inputs.length > 0 &&
        required(group("", Object.fromEntries(inputs.map((input) => [input.name, fieldOf(input)])))),
      secret:
        !!remote &&
        !inputs.some((input) => input.secret) &&
        secret("Secret", "The org's token for it, if it needs one."),
      stateless: !remote && flag("It keeps nothing between calls", "Each call runs in a fresh copy of the package."),
      allow: !remote && ALLOW,
    });
  }, [remote, npm]);
  if (!remote && !npm)
    return (
      <Notice>
        It has neither a remote nor a package on npm. Run it with <code>toolbay bridge</code>, and add that by its URL.
      </Notice>
    );

  const enable = async (request: Enabling): Promise<Added> => {
    if (server)
      await confirm({
        question: `Enable mcp/${server.id} again?`,
        verb: "Enable",
        detail: "What you give here replaces what it has.",
      });
    const { id, status } = await api("POST /mcp/servers", { body: { ...request, listing: listing.id } });
    return checked(api, { source: "mcp", name: id }, status);
  };
  return (
    <>
      <Facts of={{ "Runs at": remote?.url ?? `${npm?.identifier}, in the sandbox` }} />
      <Form draft={`Enabling ${listing.name}`} shape={shape} verb="Enable" submit={enable} after={openAdded} />
    </>
  );
}

const LOGO = formOf<{ logo?: string }>({
  logo: text("Logo", "An https URL, for clients that show one. Left empty, it is the publisher's."),
});

function Curation({ listing }: { listing: Listing }): ReactNode {
  const api = useApi();
  const curate = (body: Model<"Curation">): Promise<unknown> =>
    api("PATCH /catalog/{id}", { path: { id: listing.id }, body });
  return (
    <details>
      <summary>Curate it, for every org</summary>
      <div className="stack">
        <div className="row">
          {MARKS.map((mark) => (
            <Switch key={mark} showsLabel label={mark} isOn={listing[mark]} set={(isOn) => curate({ [mark]: isOn })} />
          ))}
        </div>
        <Form
          shape={LOGO}
          stored={{ logo: listing.logo ?? undefined }}
          verb="Save the logo"
          submit={({ logo = "" }) => curate({ logo })}
          done="Saved"
        />
      </div>
    </details>
  );
}
