import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useMemo } from "react";
import { apiIn, lostSession } from "../api/client.ts";
import { keepsDigits } from "../api/json.ts";
import { useStore } from "../store.ts";
import { Await } from "../ui/await.tsx";
import { Notice } from "../ui/notice.tsx";
import { MeContext } from "./caller.ts";
import { Shell } from "./shell.tsx";
import { SignIn } from "./sign-in.tsx";

export function App(): ReactNode {
  const lost = useStore(lostSession);
  if (!keepsDigits) {
    return (
      <main className="alone">
        <Notice tone="bad">
          This browser would round long numbers. Use Chrome 114, Firefox 135, Safari 18.4 or later.
        </Notice>
      </main>
    );
  }
  return lost ? <SignIn cause={lost} /> : <SignedIn />;
}

function SignedIn(): ReactNode {
  const loaded = useQuery({ queryKey: ["me"], queryFn: () => apiIn(undefined)("GET /me") });
  const { data } = loaded;
  const me = useMemo(
    () => data && { ...data, isAdmin: data.role !== "member", isOperator: data.role === "superadmin" },
    [data],
  );
  if (!me) {
    return (
      <main className="alone">
        <Await loaded={loaded}>{() => null}</Await>
      </main>
    );
  }
  return (
    <MeContext value={me}>
      <Shell />
    </MeContext>
  );
}
