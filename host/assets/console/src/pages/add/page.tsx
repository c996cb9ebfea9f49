import { type ReactNode, useMemo } from "react";
import { useParams } from "react-router";
import { problemOf } from "../../api/client.ts";
import { useApi, useGet } from "../../api/queries.ts";
import { useMe } from "../../app/caller.ts";
import { Form } from "../../forms/form.tsx";
import { Await } from "../../ui/await.tsx";
import { Link } from "../../ui/link.tsx";
import { Page } from "../../ui/page.tsx";
import { LongText } from "../../ui/value.tsx";
import { useOpenAdded } from "./added.tsx";
import { KINDS, type Kind, kindOfSource } from "./kinds.tsx";
import { McpFile } from "./mcp-file.tsx";

const OF_SOURCE = "of-";

function Choice({ to, title, about }: { to: string; title: string; about: string }): ReactNode {
  return (
    <Link className="card choice" to={to}>
      <strong>{title}</strong>
      <span className="faint">{about}</span>
    </Link>
  );
}

export function ChooseSource(): ReactNode {
  const { isOperator } = useMe();
  const sources = useGet("GET /sources").data?.sources ?? [];
  const others = sources.filter(({ source, builtIn }) => !builtIn || (isOperator && source === "zap-service"));
  return (
    <Page title="Add a source" intro="Its tools start off, so nothing changes for agents until you switch them on.">
      <div className="cards">
        <Choice to="/catalog" title="A listing in the catalog" about="Search the public MCP servers." />
        <Choice
          to="/installs/add/mcp-json"
          title="The servers in an mcp.json"
          about="Move them in from Claude Desktop, Cursor or VS Code."
        />
        {Object.entries(KINDS).map(([id, { title, about }]) => (
          <Choice key={id} to={`/installs/add/${id}`} title={title} about={about} />
        ))}
        {others.map(({ source, builtIn }) => (
          <Choice
            key={source}
            to={`/installs/add/${OF_SOURCE}${source}`}
            title={`An install of ${source}`}
            about={builtIn ? "A service of your own, which every org gets." : "A source that is mounted on this host."}
          />
        ))}
      </div>
    </Page>
  );
}

export function AddSource(): ReactNode {
  const { kind: id = "" } = useParams();
  const kind = Object.hasOwn(KINDS, id) && KINDS[id];
  if (id === "mcp-json") return <McpFile />;
  return kind ? <AddForm key={id} kind={kind} /> : <AddOfSource key={id} name={id.slice(OF_SOURCE.length)} />;
}

function AddOfSource({ name }: { name: string }): ReactNode {
  const loaded = useGet("GET /sources");
  const schema = JSON.stringify(loaded.data?.sources.find(({ source }) => source === name)?.configSchema);
  const kind = useMemo(() => schema && kindOfSource(name, JSON.parse(schema)), [name, schema]);
  return (
    <Await loaded={loaded}>{() => (kind ? <AddForm kind={kind} /> : <Page title="There is no such source" />)}</Await>
  );
}

function AddForm({ kind }: { kind: Kind }): ReactNode {
  const api = useApi();
  const explain = (error: unknown): ReactNode => {
    const problem = problemOf(error);
    if (problem?.code === "outdated") return <p>Give this one another name, or change the other on its own page.</p>;
    return problem?.generated && problem.source && <LongText text={problem.source} />;
  };
  return (
    <Page title={kind.title} intro={kind.about} actions={<Link to="/installs/add">Other kinds of source</Link>}>
      <div className="card">
        <Form
          draft={`${kind.title}, not yet added`}
          shape={kind.shape}
          stored={kind.blank}
          errorsAt="/config"
          verb="Add"
          submit={(value) => kind.add(api, value)}
          after={useOpenAdded()}
          explain={explain}
        />
      </div>
    </Page>
  );
}
