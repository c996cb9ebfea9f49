// The official client, knowing only the endpoint's URL. It signs in to toolbay, and then to the upstream of `up_whoami`.
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { browse } from "./browser.js";
import { url } from "./gateway.js";

const [account, upstreamAccount] = process.argv.slice(2);
const [redirectUrl, kept] = ["http://127.0.0.1:1/callback", {}];
const keep = (name) => (value) => Object.assign(kept, { [name]: value });
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => kept.client,
  saveClientInformation: keep("client"),
  tokens: () => kept.tokens,
  saveTokens: keep("tokens"),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: keep("verifier"),
  redirectToAuthorization: keep("page"),
};
const newTransport = () => new StreamableHTTPClientTransport(new URL(`${url}/v1/mcp`), { authProvider });

const [first, client] = [newTransport(), new Client({ name: "interop", version: "1" })];
await new Client({ name: "interop", version: "1" }).connect(first).catch((error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});
const back = await browse(kept.page.href, { account, stopAt: redirectUrl });
if (!back.searchParams?.has("code")) throw new Error(JSON.stringify(back));
await first.finishAuth(back.searchParams.get("code"));
await client.connect(newTransport());

const call = () => client.callTool({ name: "up_whoami", arguments: {} });
const link = (await call()).content[0].text.match(/sign in at (\S+)/)[1];
const page = await browse(link, { account: upstreamAccount });
if (!page.ok) throw new Error(page.text);
await client.callTool({ name: "up_whoami", arguments: { toolbay_sign_in_code: page.code } });
console.log(JSON.stringify([(await call()).content[0].text, (await call()).content[0].text]));
await client.close();
