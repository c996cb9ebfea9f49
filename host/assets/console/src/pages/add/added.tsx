// What follows the adding of any source.
import type { ReactNode } from "react";
import type { Api } from "../../api/client.ts";
import { NOTHING } from "../../api/client.ts";
import type { Model } from "../../api/types.ts";
import { counted } from "../../ui/format.tsx";
import { InstallLink, installPath, useGoTo } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { CheckSteps } from "../install/check.tsx";

export interface Added {
  source: string;
  name: string;
  toolCount?: number;
  /** Only of one that does not work. */
  check?: Model<"Check">;
}

export interface NewInstall
  extends Pick<Model<"InstallRequest">, "config" | "allow" | "tools" | "secrets" | "secretUse" | "oauth"> {
  name: string;
  /** The secret that is named `secret`. */
  secret?: string;
}

/** It is installed by now, so a check that cannot be made is no failure of the adding. */
export async function checked(api: Api, added: Added, status: Model<"Status">): Promise<Added> {
  if (status === "ok") return added;
  const path = { source: added.source, name: added.name };
  return { ...added, check: await api("POST /installs/{source}/{name}/check", { path }).catch(() => undefined) };
}

export async function addInstall(api: Api, source: string, { name, secret, ...request }: NewInstall): Promise<Added> {
  const body = { ...request, secrets: { ...request.secrets, ...(secret && { secret }) } };
  const { status, toolCount } = await api("PUT /installs/{source}/{name}", {
    path: { source, name },
    body,
    seen: NOTHING,
  });
  return checked(api, { source, name, toolCount }, status);
}

export function useOpenAdded(): (added: Added) => void {
  const goTo = useGoTo();
  return (added) => goTo({ to: installPath(added) }, { check: added.check });
}

export function AddedNotice({ added }: { added: Added }): ReactNode {
  return (
    <>
      <Notice tone={added.check?.ok === false ? "warn" : "good"}>
        It is added as <InstallLink source={added.source} name={added.name} />, with{" "}
        {counted(added.toolCount ?? 0, "tool")}.
      </Notice>
      {added.check && <CheckSteps check={added.check} />}
    </>
  );
}
