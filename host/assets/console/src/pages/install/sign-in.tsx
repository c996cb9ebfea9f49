// A sign-in at an install's upstream, which ends in another tab.
import { type ReactNode, useState } from "react";
import { useApi, useGet } from "../../api/queries.ts";
import type { Model } from "../../api/types.ts";
import { formOf, required, text } from "../../forms/builders.tsx";
import { Form } from "../../forms/form.tsx";
import { Action } from "../../ui/action.tsx";
import { OutsideLink } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import type { TabProps } from "./page.tsx";

const CODE = formOf<Model<"Confirmation">>({
  code: required(text("Code", "Give only the code of a sign-in that you began yourself.")),
});

export function SignIn({ install, path, isForOrg = false }: TabProps & { isForOrg?: boolean }): ReactNode {
  const api = useApi();
  const connection = isForOrg ? install.hasOrgSignIn : install.credential?.createdAt;
  const [begun, setBegun] = useState<{ url: string; connection: unknown }>();
  const isWaiting = begun !== undefined && begun.connection === connection;
  useGet("GET /installs/{source}/{name}", { path }, { isWanted: isWaiting, refreshMs: 2000 });

  const begin = async (): Promise<void> => {
    const { url } = await api("POST /installs/{source}/{name}/authorize", { path, body: { org: isForOrg } });
    setBegun({ url, connection });
  };
  return (
    <>
      <div>
        <Action run={begin}>{isForOrg ? "Sign in for the org" : "Sign in at the service"}</Action>
      </div>
      {isWaiting && (
        <Notice>
          <OutsideLink url={begun.url}>Continue at the service</OutsideLink>, and then come back here.
        </Notice>
      )}
      <details>
        <summary>The sign-in has ended with a code</summary>
        <Form
          shape={CODE}
          verb="Confirm"
          submit={(body) => api("POST /installs/{source}/{name}/confirm", { path, body })}
          done="The sign-in is confirmed"
        />
      </details>
    </>
  );
}
