// Prompts and resources, which are listed and switched on as tools are.
import { type ReactNode, useMemo } from "react";
import { type Loaded, useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useMe } from "../app/caller.ts";
import { formOf, required, text } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import { Await } from "../ui/await.tsx";
import { Filters, FlagFilter } from "../ui/filters.tsx";
import { InstallLink } from "../ui/link.tsx";
import { Notice } from "../ui/notice.tsx";
import { Page, Panel, Split } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Opener, Pager, Table } from "../ui/table.tsx";
import { ActivationSwitch, SwitchAll } from "./activation.tsx";
import { begin, Outcome } from "./trial.tsx";

const PAGE = 100;

/** With what its source has declared. */
interface Item extends Model<"Item"> {
  description?: string;
  uri?: string;
  uriTemplate?: string;
  arguments?: { name: string; description?: string; required?: boolean }[];
}

function useItems(route: "GET /prompts" | "GET /resources" | "GET /resources/templates"): Loaded<Model<"Items">> {
  const activated = useMe().isAdmin ? undefined : true;
  return useGet(route, { query: { activated, limit: PAGE, cursor: useParameters().get("cursor") } });
}

export function Prompts(): ReactNode {
  return (
    <Page title="Prompts" intro="MCP servers and plugins can offer prompts, which a person picks in their chat client.">
      <Items noun="prompt" loaded={useItems("GET /prompts")} Trial={PromptTrial} />
    </Page>
  );
}

export function Resources(): ReactNode {
  const showsTemplates = useParameters().get("templates") !== undefined;
  return (
    <Page title="Resources" intro="MCP servers and plugins can offer documents to read, each at a URI.">
      <Filters>
        <FlagFilter name="templates" label="Show templates, whose URIs have variables" />
      </Filters>
      <Items
        noun={showsTemplates ? "template" : "resource"}
        loaded={useItems(showsTemplates ? "GET /resources/templates" : "GET /resources")}
        Trial={ResourceTrial}
      />
    </Page>
  );
}

interface Props {
  noun: string;
  loaded: Loaded<Model<"Items">>;
  Trial: (props: { item: Item }) => ReactNode;
}

function Items({ noun, loaded, Trial }: Props): ReactNode {
  const { isAdmin } = useMe();
  const name = useParameters().get("open");
  const items: Item[] = loaded.data?.items ?? [];
  const open = items.find((item) => item.name === name);
  const panel = open && (
    <Panel key={open.name} title={open.name} intro={`${open.description ?? ""}`}>
      {open.activated ? (
        <Trial item={open} />
      ) : (
        <Notice tone="warn">It is off in this project, so it cannot be tried.</Notice>
      )}
    </Panel>
  );
  return (
    <Await loaded={loaded}>
      {({ nextCursor }) => (
        <Split panel={panel}>
          <Table
            label={`${noun}s`}
            rows={items}
            keyOf={(item) => item.name}
            empty={isAdmin ? `No install offers a ${noun}.` : `No ${noun} is on for you in this project.`}
            columns={[
              isAdmin && {
                title: "On",
                look: "tight",
                cell: (item) => <ActivationSwitch name={item.name} isOn={item.activated} />,
              },
              {
                title: "Name",
                cell: (item) => (
                  <>
                    <Opener id={item.name} />
                    <p className="faint clamped">{`${item.uri ?? item.uriTemplate ?? item.description ?? ""}`}</p>
                  </>
                ),
              },
              {
                title: "Install",
                look: "minor",
                cell: ({ source, install }) => <InstallLink source={source} name={install} />,
              },
            ]}
          />
          <div className="row spread">
            <Pager next={nextCursor} />
            <SwitchAll of={items} />
          </div>
        </Split>
      )}
    </Await>
  );
}

function PromptTrial({ item }: { item: Item }): ReactNode {
  const api = useApi();
  const shape = useMemo(() => {
    const declared = item.arguments ?? [];
    const properties = Object.fromEntries(
      declared.map(({ name, description }) => [name, { type: "string", description }]),
    );
    return { type: "object", properties, required: declared.filter((each) => each.required).map(({ name }) => name) };
  }, [item.arguments]);
  return (
    <Form
      draft={`Arguments of ${item.name}`}
      isScratch
      shape={shape}
      verb="Get the prompt"
      submit={(given) =>
        begin((round) => api("POST /prompts/get", { body: { name: item.name, arguments: given, ...round } }))
      }
      result={(exchange) => <Outcome exchange={exchange} />}
    />
  );
}

const READ = formOf<{ uri: string }>({ uri: required(text("URI", "Put a value in place of each {variable}.")) });

function ResourceTrial({ item: { name, uri, uriTemplate, authority } }: { item: Item }): ReactNode {
  const api = useApi();
  return (
    <Form
      draft={`URI of ${name}`}
      isScratch
      shape={READ}
      stored={{ uri: uri ?? uriTemplate }}
      verb="Read"
      submit={(asked) => begin((round) => api("POST /resources/read", { body: { ...asked, authority, ...round } }))}
      result={(exchange) => <Outcome exchange={exchange} />}
    />
  );
}
