import { type ReactNode, useMemo } from "react";
import { useApi } from "../../api/queries.ts";
import { useMe } from "../../app/caller.ts";
import { formOf, secret } from "../../forms/builders.tsx";
import { Form } from "../../forms/form.tsx";
import { Action, Switch } from "../../ui/action.tsx";
import { Status, Time } from "../../ui/format.tsx";
import { Card } from "../../ui/page.tsx";
import type { TabProps } from "./page.tsx";
import { SignIn } from "./sign-in.tsx";

export function Account({ install, path }: TabProps): ReactNode {
  const api = useApi();
  const me = useMe();
  const { credential, credentialNames, takesSignIn } = install;
  const shape = useMemo(
    () =>
      formOf<Record<string, string>>(
        Object.fromEntries(credentialNames.map((name) => [name, secret(`Your own ${name}`)])),
      ),
    [credentialNames],
  );
  const mayLend = install.org === me.org && (me.isAdmin || !install.shared);
  if (!credential && !takesSignIn && credentialNames.length === 0) {
    return <p className="empty">This install reaches no service, so it takes no account.</p>;
  }
  return (
    <Card title="Your own account" intro="Only your own calls use it. The org's agents go on with the org's secrets.">
      <div className="row">
        <Status word={credential ? "connected" : "not connected"} />
        {credential && (
          <>
            <span>
              since <Time seconds={credential.createdAt} />
            </span>
            <Action
              look="danger"
              asks={{ question: "Disconnect your account?" }}
              run={() => api("DELETE /installs/{source}/{name}/credential", { path })}
              done="Disconnected"
            >
              Disconnect
            </Action>
          </>
        )}
      </div>
      {credential && mayLend && (
        <Switch
          showsLabel
          label="Lend it for listing the tools, where the org cannot list them"
          isOn={credential.lent}
          set={(lend) => api("PATCH /installs/{source}/{name}/credential", { path, body: { lend } })}
        />
      )}
      {takesSignIn && <SignIn install={install} path={path} />}
      {credentialNames.length > 0 && (
        <Form
          shape={shape}
          verb="Store for yourself"
          submit={(secrets) => api("PUT /installs/{source}/{name}/credential", { path, body: { secrets } })}
          done="Your secret is stored"
        />
      )}
    </Card>
  );
}
