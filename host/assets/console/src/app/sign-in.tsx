import { type ReactNode, type SubmitEvent, useState } from "react";
import { apiIn, apiKey, lostSession, type Refusal } from "../api/client.ts";
import { queryClient, useLoginHost } from "../api/queries.ts";
import { Failure } from "../ui/notice.tsx";

/** A chat or a word processor puts quotes and invisible marks around what it is given. */
function keyIn(pasted: string): string {
  const key = pasted.replace(/^[\s\p{Cf}\p{Quotation_Mark}`]+|[\s\p{Cf}\p{Quotation_Mark}`]+$/gu, "");
  const stray = /[^!-~]/u.exec(key);
  if (stray) throw new Error(`No key has "${stray[0]}" in it. Copy the key again.`);
  return key;
}

export function SignIn({ cause }: { cause: Refusal }): ReactNode {
  const loginHost = useLoginHost();
  const [hasEnded] = useState(() => apiKey.get() !== null || queryClient.getQueryData(["me"]) !== undefined);
  const [error, setError] = useState<unknown>(
    hasEnded ? new Error(`You have been signed out: ${cause.message}`) : undefined,
  );

  const signIn = async (event: SubmitEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    try {
      apiKey.set(keyIn(`${new FormData(event.currentTarget).get("key")}`));
      await apiIn(undefined)("GET /me");
      queryClient.clear();
      lostSession.set(undefined);
    } catch (refusal) {
      apiKey.forget();
      setError(refusal);
    }
  };

  const page = new URLSearchParams({ page: location.hash.slice(1) });
  return (
    <main className="alone">
      <title>Sign in · toolbay</title>
      <form className="card" onSubmit={signIn}>
        <h1>Sign in to toolbay</h1>
        {loginHost && (
          <a className="button primary" href={`${loginHost}/oauth/console?${page}`} onClick={apiKey.forget}>
            Continue with your company's account
          </a>
        )}
        <div className="field">
          <label htmlFor="key">API key or token</label>
          <input id="key" name="key" type="password" autoComplete="off" aria-describedby="key-hint" required />
          <p className="hint" id="key-hint">
            The first admin's key is in <code>admin.key</code>, in the host's data folder. The browser keeps it until
            this tab closes.
          </p>
        </div>
        <Failure error={error} />
        <button type="submit" className={loginHost ? undefined : "primary"}>
          Sign in
        </button>
      </form>
    </main>
  );
}
