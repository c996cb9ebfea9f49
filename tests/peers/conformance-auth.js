// The suite's `auth/*` scenarios judge the host's OAuth: this plays a user who follows each link, three times at most.
import { browse } from "./browser.js";
import { api } from "./gateway.js";

export async function signInAndCall(
  id,
  url,
  { client_id: clientId, client_secret: secret, private_key_pem: key, issuer },
) {
  const clientSecret = secret ?? key;
  const path = `/installs/mcp/${id}`;
  const grant = process.env.MCP_CONFORMANCE_SCENARIO.includes("client-credentials") ? "client_credentials" : undefined;
  await api("PUT", path, { config: { url }, oauth: clientId && { clientId, clientSecret, issuer, grant } });
  for (let attempt = 0; attempt < 3; attempt++) {
    const { status, tools } = await api("POST", `${path}/refresh`);
    let link;
    if (status === "needs_credential") {
      link = (await api("POST", `${path}/authorize`, { lend: true })).url;
    } else {
      await api("PUT", "/activation", { activate: tools });
      link = await api("POST", "/call", { name: tools[0] }).then(
        () => undefined,
        (error) => error.cause.url,
      );
    }
    if (!link) return;
    const page = await browse(link);
    if (!page.ok) throw new Error(page.text);
    await api("POST", `${path}/confirm`, { code: page.code });
  }
}
