import type { ReactNode } from "react";
import { pretty } from "../api/json.ts";
import { useLoginHost } from "../api/queries.ts";
import { useMe, useProject } from "../app/caller.ts";
import { Copy } from "../ui/action.tsx";
import { ChoiceFilter, Filters } from "../ui/filters.tsx";
import { Link } from "../ui/link.tsx";
import { Card, Page, Pre } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";

const MODES: Record<string, string> = {
  list: "The client gets every tool that is on.",
  search: "The model searches for the tools that it needs, which suits hundreds of them.",
  code: "The model searches for tools, and writes scripts that call them.",
};

function settingsByClient(url: string): Record<string, string> {
  const bearer = (variable: string): object => ({ Authorization: `Bearer \${${variable}}` });
  return {
    "Any MCP client": `${url}\nAuthorization: Bearer <key>`,
    "Claude Code": `claude mcp add --transport http toolbay '${url.replaceAll("'", "%27")}' --header "Authorization: Bearer $TOOLBAY_KEY"`,
    "Cursor, in ~/.cursor/mcp.json": pretty({ mcpServers: { toolbay: { url, headers: bearer("env:TOOLBAY_KEY") } } }),
    "VS Code, in .vscode/mcp.json": pretty({
      inputs: [{ id: "key", type: "promptString", description: "toolbay key", password: true }],
      servers: { toolbay: { type: "http", url, headers: bearer("input:key") } },
    }),
  };
}

export function Connect(): ReactNode {
  const { publicUrl, isAdmin } = useMe();
  const project = useProject();
  const mode = useParameters().get("mode");
  const url = new URL(`${publicUrl}/v1/mcp`);
  if (project !== "default") url.searchParams.set("project", project);
  if (mode) url.searchParams.set("mode", mode);
  const settings = {
    ...(useLoginHost() && { "A person's chat client, which signs them in": url.href }),
    ...settingsByClient(url.href),
  };
  const intro = (
    <>
      A client gets the tools of the project {project} from one URL. Give it a member's key of its own, in{" "}
      <code>TOOLBAY_KEY</code>.{" "}
      {isAdmin ? (
        <Link to="/keys" with={{ new: "1" }}>
          Make a key
        </Link>
      ) : (
        "An admin can make you one."
      )}
    </>
  );
  return (
    <Page title="Connect" intro={intro}>
      <Filters>
        <ChoiceFilter name="mode" label="Mode" otherwise="the host's default" choices={Object.keys(MODES)} />
        <p className="faint">{mode && Object.hasOwn(MODES, mode) && MODES[mode]}</p>
      </Filters>
      <div className="cards wide">
        {Object.entries(settings).map(([client, text]) => (
          <Card key={client} title={client} actions={<Copy text={text} what={`the settings for ${client}`} />}>
            <Pre>{text}</Pre>
          </Card>
        ))}
      </div>
    </Page>
  );
}
