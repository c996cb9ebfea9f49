import { type ReactNode, useMemo } from "react";
import { useApi } from "../../api/queries.ts";
import { useMe } from "../../app/caller.ts";
import { formOf, secret } from "../../forms/builders.tsx";
import { Form } from "../../forms/form.tsx";
import { Action, Switch } from "../../ui/action.tsx";
import { confirm } from "../../ui/confirm.tsx";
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
  const store = async (secrets: Record<string, string>): Promise<void> => {
    const leftOut = credentialNames.filter((name) => !secrets[name]);
    if (leftOut.length > 0 && leftOut.length < credentialNames.length) {
      const detail =
        "What you store replaces all that you have stored before. For a secret that you leave out, your calls may use the org's.";
      await confirm({ question: `Go without your own ${leftOut.join(", ")}?`, verb: "Store", detail });
    }
    await api("PUT /installs/{source}/{name}/credential", { path, body: { secrets } });
  };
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
        <Form shape={shape} verb="Store for yourself" submit={store} done="Your secret is stored" />
      )}
    </Card>
  );
}
