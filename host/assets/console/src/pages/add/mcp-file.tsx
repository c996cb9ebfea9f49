import { type ReactNode, useState } from "react";
import { lostSession } from "../../api/client.ts";
import { useApi } from "../../api/queries.ts";
import { Form } from "../../forms/form.tsx";
import { ChooseTextFile } from "../../forms/text-file.tsx";
import { Store, useStore } from "../../store.ts";
import { Notice } from "../../ui/notice.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { type Added, AddedNotice } from "./added.tsx";
import { PACKAGE, SERVER } from "./kinds.tsx";
import { type Entry, entriesIn } from "./mcp-entries.ts";

/** It outlasts leaving the page. It holds keys, so it does not outlast a reload, or the session. */
const chosenFile = new Store<Entry[] | undefined>(undefined);
lostSession.subscribe(() => chosenFile.set(undefined));

export function McpFile(): ReactNode {
  const entries = useStore(chosenFile);
  return (
    <Page
      title="The servers in an mcp.json"
      intro="The file is read in this browser. Whatever is named like a key becomes a secret. Members can read the rest, so look through it before you add a server."
    >
      <div className="card">
        <ChooseTextFile label="mcp.json" take={(text) => chosenFile.set(entriesIn(text))} />
      </div>
      {entries?.length === 0 && <p className="empty">The file has no servers.</p>}
      {entries?.map((entry) => (
        <Card key={JSON.stringify(entry)} title={entry.name}>
          <Server entry={entry} />
        </Card>
      ))}
    </Page>
  );
}

function Server({ entry }: { entry: Entry }): ReactNode {
  const api = useApi();
  const [added, setAdded] = useState<Added>();
  if (added) return <AddedNotice added={added} />;
  if (entry.kind === "bridge") {
    return (
      <Notice tone="warn">
        It has no URL, and its command <code>{entry.command}</code> is no plain package from npm. Run it with{" "}
        <code>toolbay bridge</code>, and add that by its URL.
      </Notice>
    );
  }
  const kind = entry.kind === "url" ? SERVER : PACKAGE;
  return (
    <>
      {entry.unread.length > 0 && (
        <Notice tone="warn">These fields of the file are not taken: {entry.unread.join(", ")}.</Notice>
      )}
      <Form
        draft={`The server ${entry.name} of an mcp.json`}
        shape={kind.shape}
        stored={entry.form}
        errorsAt="/config"
        verb="Add"
        submit={(value) => kind.add(api, value)}
        after={setAdded}
      />
    </>
  );
}
