import type { ComponentType, ReactNode } from "react";
import { useParams } from "react-router";
import { useGet } from "../../api/queries.ts";
import type { Model } from "../../api/types.ts";
import { type Me, useMe } from "../../app/caller.ts";
import { Await } from "../../ui/await.tsx";
import { installPath } from "../../ui/link.tsx";
import { Page, Tabs } from "../../ui/page.tsx";
import { Account } from "./account.tsx";
import { Code } from "./code.tsx";
import { Health } from "./health.tsx";
import { Logs } from "./logs.tsx";
import { Secrets } from "./secrets.tsx";
import { Settings } from "./settings.tsx";
import { Versions } from "./versions.tsx";

export interface TabProps {
  install: Model<"WholeInstall">;
  path: { source: string; name: string };
}

interface Tab {
  id: string;
  title: string;
  View: ComponentType<TabProps>;
}

function tabsOf(install: Model<"WholeInstall">, me: Me): Tab[] {
  const mayChange = me.isAdmin && install.org === me.org;
  const takesAccounts = install.takesSignIn || install.credentialNames.length > 0 || !!install.credential;
  const hasSecrets = takesAccounts || !!install.secretNames?.length;
  const tabs = [
    me.isAdmin && { id: "health", title: "Health and tools", View: Health },
    mayChange && install.source === "plugin" && { id: "code", title: "Code", View: Code },
    mayChange && { id: "settings", title: "Config and grants", View: Settings },
    mayChange && hasSecrets && { id: "secrets", title: "The org's secrets", View: Secrets },
    (takesAccounts || !me.isAdmin) && { id: "account", title: "Your own account", View: Account },
    mayChange && { id: "logs", title: "Logs", View: Logs },
    mayChange && { id: "versions", title: "Versions", View: Versions },
  ];
  return tabs.filter((tab) => tab !== false);
}

export function Install(): ReactNode {
  const me = useMe();
  const { source = "", name = "", tab } = useParams();
  const path = { source, name };
  return (
    <Page title={`${source}/${name}`}>
      <Await loaded={useGet("GET /installs/{source}/{name}", { path })}>
        {(install) => {
          const tabs = tabsOf(install, me);
          const { View } = tabs.find(({ id }) => id === tab) ?? (tabs[0] as Tab);
          const links = tabs.map(({ id, title }, index) => ({ title, to: installPath(path, index > 0 ? id : "") }));
          return (
            <>
              {tabs.length > 1 && <Tabs label="Parts of the install" tabs={links} />}
              <View key={installPath(path)} install={install} path={path} />
            </>
          );
        }}
      </Await>
    </Page>
  );
}
