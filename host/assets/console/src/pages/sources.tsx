import type { ReactNode } from "react";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { type Fields, file, flag, formOf, required, text, usually, whole } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import { Action } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { NewButton } from "../ui/collection.tsx";
import { confirm } from "../ui/confirm.tsx";
import { counted, number, Status, Time } from "../ui/format.tsx";
import { Link } from "../ui/link.tsx";
import { Page, Panel, Split } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Opener, Table } from "../ui/table.tsx";
import { Sentences } from "./plan.tsx";

type Move = Omit<Model<"MoveRequest">, "dryRun">;

interface Mounting extends Move {
  source: string;
  component?: File;
  oci?: string;
  rank?: number;
}

const MOVE: Fields<Move> = {
  org: text("Only for this org", "To try a version before every org gets it."),
  grant: flag("Grant installs what the version newly asks for"),
  force: flag("Go on even if it breaks something"),
};

const MOUNTING = formOf<Mounting>({
  source: required(text("Name", "With the name of a mounted source, this is its next version.")),
  component: file("Component"),
  oci: text("Or a reference", "Such as registry.example/team/source:1.0.0."),
  rank: usually(whole("Rank", "Where two tools have one name, the lower rank wins."), 100),
  ...MOVE,
});

const MOVING = formOf<Move>(MOVE);
const UPGRADE = formOf<Move & { tag?: string }>({
  tag: text("Tag", "Without one, it moves to the newest version."),
  ...MOVE,
});

/** A dry run comes first, and the operator agrees to what it has found. `oci` is by digest, as a tag may move. */
async function rollOut(
  verb: string,
  send: (dryRun: boolean, oci?: string) => Promise<Model<"Rollout">>,
): Promise<void> {
  const { source, breaks, installs, package: reviewed } = await send(true);
  const ofInstalls = (part: "changes" | "newGrants" | "breaks"): string[] =>
    installs.flatMap((install) => install[part].map((each) => `${install.org}/${install.name}: ${each}`));
  const detail = (
    <>
      <p>It reaches {counted(installs.length, "install")}.</p>
      <Sentences
        of={{
          Changes: ofInstalls("changes"),
          "Newly asked for": ofInstalls("newGrants"),
          "It would break": [...breaks, ...ofInstalls("breaks")],
        }}
      />
    </>
  );
  await confirm({ question: `${verb} ${source}?`, verb, detail });
  await send(false, reviewed?.oci);
}

export function Sources(): ReactNode {
  const { get } = useParameters();
  const loaded = useGet("GET /sources");
  const open = loaded.data?.sources.find(({ source }) => source === get("open"));
  return (
    <Page
      title="Sources"
      intro="A source is a component that every org can make installs of."
      actions={<NewButton noun="source or version" />}
    >
      <Split panel={get("new") ? <Mount /> : open && <OpenSource key={open.source} mounted={open} />}>
        <Await loaded={loaded}>
          {({ sources }) => (
            <Table
              label="Sources"
              rows={sources}
              keyOf={({ source }) => source}
              empty=""
              columns={[
                { title: "Source", cell: ({ source }) => <Opener id={source} /> },
                { title: "Version", cell: ({ builtIn, version }) => (builtIn ? "built in" : version) },
                { title: "Package", look: "minor", cell: (source) => source.package?.oci },
                { title: "Rank", look: "number", cell: ({ rank }) => rank },
              ]}
            />
          )}
        </Await>
      </Split>
    </Page>
  );
}

function Mount(): ReactNode {
  const api = useApi();
  const { set } = useParameters();
  const mount = async ({ source, component, oci, ...query }: Mounting): Promise<string> => {
    if (!component === !oci) throw new Error("Give either a component or a reference.");
    await rollOut("Mount", (dryRun, reviewed) =>
      api("PUT /sources/{source}", {
        path: { source },
        query: { ...query, dryRun },
        body: component ?? { oci: reviewed ?? oci ?? "" },
      }),
    );
    return source;
  };
  return (
    <Panel title="New source or version">
      <Form
        draft="A source to mount"
        shape={MOUNTING}
        verb="Review"
        submit={mount}
        done="Mounted"
        after={(source) => set({ new: undefined, open: source })}
      />
    </Panel>
  );
}

function OpenSource({ mounted }: { mounted: Model<"Source"> }): ReactNode {
  const path = { source: mounted.source };
  return (
    <Panel title={mounted.source}>
      <h3>Who uses it</h3>
      <Await loaded={useGet("GET /sources/{source}/installs", { path })}>
        {({ installs }) => (
          <Table
            label="Its installs"
            rows={installs}
            keyOf={({ org, name }) => `${org}/${name}`}
            empty="No org has an install of it."
            columns={[
              { title: "Org", cell: ({ org }) => <Link to={`/orgs/${encodeURIComponent(org)}`}>{org}</Link> },
              { title: "Install", cell: ({ name }) => name },
              { title: "Health", cell: ({ status }) => <Status word={status} /> },
              { title: "Tools", look: "number", cell: ({ toolCount }) => number(toolCount) },
            ]}
          />
        )}
      </Await>
      {!mounted.builtIn && <Releases path={path} isPulled={!!mounted.package} />}
    </Panel>
  );
}

function Releases({ path, isPulled }: { path: { source: string }; isPulled: boolean }): ReactNode {
  const api = useApi();
  const promote = (move: Move): Promise<void> =>
    rollOut("Promote", (dryRun) => api("POST /sources/{source}/promote", { path, body: { ...move, dryRun } }));
  const rollBack = (move: Move): Promise<void> =>
    rollOut("Roll back", (dryRun) => api("POST /sources/{source}/rollback", { path, body: { ...move, dryRun } }));
  const upgrade = (move: Move): Promise<void> =>
    rollOut("Upgrade", (dryRun, oci) =>
      api("POST /sources/{source}/upgrade", { path, body: { ...move, dryRun, ...(oci && { oci, tag: undefined }) } }),
    );
  return (
    <>
      <h3>Versions</h3>
      <Await loaded={useGet("GET /sources/{source}/versions", { path })}>
        {({ versions }) => (
          <Table
            label="Its versions"
            rows={versions}
            keyOf={({ version }) => version}
            empty=""
            columns={[
              {
                title: "Version",
                cell: ({ version, live }) => (
                  <>
                    {version} {live && <Status word="live" />}
                  </>
                ),
              },
              { title: "Tried by", cell: ({ triedBy }) => triedBy.join(", ") },
              { title: "Mounted", cell: ({ createdAt }) => <Time seconds={createdAt} /> },
            ]}
          />
        )}
      </Await>
      <details>
        <summary>Promote the version on trial, or roll back</summary>
        <Form
          shape={MOVING}
          verb="Promote"
          submit={promote}
          otherWay={{ verb: "Roll back", submit: rollBack }}
          done="The source has moved"
        />
      </details>
      {isPulled && (
        <details>
          <summary>Upgrade from its registry</summary>
          <Form shape={UPGRADE} verb="Upgrade" submit={upgrade} done="Upgraded" />
        </details>
      )}
      <div>
        <Action
          look="danger"
          asks={{ question: `Unmount ${path.source}?`, detail: "Its versions are deleted." }}
          run={() => api("DELETE /sources/{source}", { path })}
          done="Unmounted"
        >
          Unmount
        </Action>
      </div>
    </>
  );
}
