import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { api, type Me } from "../api.ts";
import { useAction, useGet } from "../hooks.ts";
import { Await, Check, Failure, Form, Outside, Panel, Status, Table, Time } from "../parts.tsx";

interface Install {
  source: string;
  name: string;
  org?: string;
  shared: boolean;
  version: number;
  status: string;
  reason?: string;
  toolCount: number;
  listedAt?: number;
}
interface WholeInstall extends Install {
  withheld: { name: string; reason: string }[];
  missing?: string[];
  credential?: { lent: boolean; createdAt: number };
}

function Logs({ path }: { path: string }): VNode {
  const logs = useGet<{ lines: { time: number; level: string; message: string }[] }>(`${path}/logs`);
  const shown = ({ time, level, message }: { time: number; level: string; message: string }): string =>
    `${new Date(time * 1000).toLocaleTimeString()} ${level} ${message}`;
  return (
    <>
      <div class="row spread">
        <strong>Log, newest first</strong>
        <button type="button" onClick={logs.reload}>
          Read again
        </button>
      </div>
      <Await loaded={logs}>
        {({ lines }) =>
          lines.length ? (
            <pre>{lines.map(shown).join("\n")}</pre>
          ) : (
            <p class="faint">It has written nothing in the last day.</p>
          )
        }
      </Await>
    </>
  );
}

function Account({ install, path, changed }: { install: WholeInstall; path: string; changed: () => void }): VNode {
  const [[lend, setLend], [link, setLink], action] = [
    useState(install.credential?.lent ?? false),
    useState(""),
    useAction(changed),
  ];
  const [code, setCode] = useState("");
  const connectedAt = install.credential?.createdAt;
  useEffect(() => setLink(""), [connectedAt]);
  // The sign-in ends in another tab.
  useEffect(() => {
    if (!link) return;
    const timer = setInterval(async () => {
      if ((await api<WholeInstall>("GET", path)).credential?.createdAt !== connectedAt) changed();
    }, 2000);
    return (): void => clearInterval(timer);
  }, [link, connectedAt]);
  const confirmCode = (event: Event): void => {
    event.preventDefault();
    action.run(() => api("POST", at("confirm"), { code }));
  };
  const at = (route: string): string => `${path}/${route}?shared=${install.shared}`;
  const signIn = async (): Promise<void> =>
    setLink((await api<{ url: string }>("POST", at("authorize"), { lend })).url);
  return (
    <Form
      action={action}
      submit={({ secret }, form) => api("PUT", at("credential"), { secret, lend }).then(() => form.reset())}
    >
      <strong>Your own account: {install.credential ? "connected" : "not connected"}</strong>
      <div class="row">
        <button type="button" onClick={() => action.run(signIn)}>
          Sign in
        </button>
        <input
          name="secret"
          type="password"
          aria-label="Your secret"
          placeholder="or give a secret"
          autocomplete="off"
          required
        />
        <button type="submit">Store</button>
        {install.credential && (
          <button type="button" onClick={() => action.run(() => api("DELETE", at("credential")))}>
            Disconnect
          </button>
        )}
      </div>
      {install.org && (
        <Check value={lend} set={setLend}>
          Also use it to list the tools
        </Check>
      )}
      {link && (
        <p class="notice">
          <Outside url={link}>Continue at the service</Outside>, and then come back here. If its last page shows a code,
          give it here:{" "}
          <input
            aria-label="The sign-in's code"
            autocomplete="off"
            value={code}
            onKeyDown={(event) => event.key === "Enter" && confirmCode(event)}
            onInput={(event) => setCode(event.currentTarget.value)}
          />{" "}
          <button type="button" onClick={confirmCode}>
            Confirm
          </button>
        </p>
      )}
      <Failure error={action.error} />
    </Form>
  );
}

function Details({
  place,
  me,
  changed,
  close,
}: {
  place: string;
  me: Me;
  changed: () => void;
  close: () => void;
}): VNode {
  const path = `/installs/${place}`;
  const loaded = useGet<WholeInstall>(path);
  const reload = (): void => {
    loaded.reload();
    changed();
  };
  const action = useAction(reload);
  const remove = (): unknown =>
    confirm(`Delete ${place}, with its secrets?`) && action.run(() => api("DELETE", path).then(close));
  return (
    <Panel title={place} close={close}>
      <Await loaded={loaded}>
        {(install) => (
          <>
            <p>
              <Status word={install.status} /> Version {install.version}, last listed{" "}
              <Time seconds={install.listedAt} />
            </p>
            {install.reason && <p class="notice warn">{install.reason}</p>}
            {install.missing && (
              <p class="notice warn">It asks for {install.missing.join(", ")}, which it was not granted.</p>
            )}
            {install.withheld.slice(0, 20).map(({ name, reason }) => (
              <p key={name} class="faint">
                {name} is withheld: {reason}
              </p>
            ))}
            <Account install={install} path={path} changed={reload} />
            {install.org && me.role !== "member" && (
              <>
                <Logs path={path} />
                <div class="row">
                  <button
                    type="button"
                    disabled={action.isBusy}
                    onClick={() => action.run(() => api("POST", `${path}/refresh`))}
                  >
                    List again
                  </button>
                  <button
                    type="button"
                    disabled={action.isBusy || install.version < 2}
                    onClick={() => action.run(() => api("POST", `${path}/rollback`))}
                  >
                    Roll back
                  </button>
                  <button type="button" class="bad" onClick={remove}>
                    Delete
                  </button>
                </div>
              </>
            )}
          </>
        )}
      </Await>
      <Failure error={action.error} />
    </Panel>
  );
}

export function Installs({ me }: { me: Me }): VNode {
  const [list, [open, setOpen]] = [useGet<{ installs: Install[] }>("/installs"), useState("")];
  const action = useAction(list.reload);
  return (
    <div class="stack">
      {me.role !== "member" && (
        <Form
          action={action}
          layout="fields"
          submit={(values, form) => api("POST", "/mcp/servers", values).then(() => form.reset())}
        >
          <label>
            Name
            <input name="name" required />
          </label>
          <label>
            URL
            <input name="url" type="url" size={32} required />
          </label>
          <label>
            Secret, if any
            <input name="secret" type="password" autocomplete="off" />
          </label>
          <button type="submit" class="primary">
            {action.isBusy ? "Adding…" : "Add an MCP server"}
          </button>
        </Form>
      )}
      <Failure error={action.error} />
      <div class="split">
        <Await loaded={list}>
          {({ installs }) => (
            <Table
              headings={["Install", "Health", "Tools"]}
              empty={
                <>
                  Nothing is installed. An admin can add a server here, or from the <a href="#catalog">catalog</a>.
                </>
              }
            >
              {installs.map(({ source, name, shared, status, toolCount }) => (
                <tr key={`${source}/${name}/${shared}`}>
                  <td>
                    <button type="button" class="link" onClick={() => setOpen(`${source}/${name}`)}>
                      {source}/{name}
                    </button>{" "}
                    {shared && <span class="badge">shared</span>}
                  </td>
                  <td>
                    <Status word={status} />
                  </td>
                  <td>{toolCount.toLocaleString()}</td>
                </tr>
              ))}
            </Table>
          )}
        </Await>
        {open && <Details key={open} place={open} me={me} changed={list.reload} close={() => setOpen("")} />}
      </div>
    </div>
  );
}
