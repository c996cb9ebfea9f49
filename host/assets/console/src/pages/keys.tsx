import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api, type Me, query } from "../api.ts";
import { useAction, useGet, useSettled } from "../hooks.ts";
import { Await, Failure, Form, Table, Time } from "../parts.tsx";

interface Key {
  id: string;
  user: string;
  role: string;
  project?: string;
  createdAt: number;
  expiresAt?: number;
}

export function Keys({ me }: { me: Me }): VNode {
  const [[org, setOrg], [made, setMade]] = [useState(me.org), useState("")];
  const list = useGet<{ keys: Key[] }>(query("/keys", { org: useSettled(org) }));
  const action = useAction(list.reload);
  const create = async ({ days, ...rest }: Record<string, string>): Promise<void> => {
    const expiresAt = days && Math.floor(Date.now() / 1000) + Number(days) * 86_400;
    setMade((await api<{ key: string }>("POST", "/keys", { project: me.project, ...rest, org, expiresAt })).key);
  };
  const revoke = ({ id, user }: Key): unknown =>
    confirm(`Revoke this key of ${user}?`) && action.run(() => api("DELETE", `/keys/${id}`));
  return (
    <div class="stack">
      <Form action={action} submit={create} layout="fields">
        {me.role === "superadmin" && (
          <label>
            Org
            <input class="short" value={org} required onInput={(event) => setOrg(event.currentTarget.value)} />
          </label>
        )}
        <label>
          User
          <input name="user" required />
        </label>
        <label>
          Role
          <select name="role">
            <option>member</option>
            <option>admin</option>
          </select>
        </label>
        <label>
          Only in project
          <input class="short" name="project" placeholder={me.project ?? "any"} />
        </label>
        <label>
          Days of life
          <input class="short" name="days" type="number" min={1} placeholder="no end" />
        </label>
        <button type="submit" class="primary">
          Make a key
        </button>
      </Form>
      <Failure error={action.error} />
      {made && (
        <div class="card" role="status">
          <p>Copy this key now. It is not shown again.</p>
          <pre>{made}</pre>
        </div>
      )}
      <Await loaded={list}>
        {({ keys }) => (
          <Table
            headings={["Id", "User", "Role", "Project", "Made", "Expires", ""]}
            empty="No keys yet. Make one for each agent or person."
          >
            {keys.map((key) => (
              <tr key={key.id}>
                <td>
                  <code>{key.id}</code>
                </td>
                <td>{key.user}</td>
                <td>{key.role}</td>
                <td>{key.project ?? "any"}</td>
                <td>
                  <Time seconds={key.createdAt} />
                </td>
                <td>
                  <Time seconds={key.expiresAt} />
                </td>
                <td>
                  <button type="button" class="link bad" onClick={() => revoke(key)}>
                    Revoke
                  </button>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Await>
    </div>
  );
}
