// A real authorization server, which registers clients, and an MCP server that it guards. `/guarded` gives that one's URL.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { jwtVerify } from "jose";
import Provider from "oidc-provider";
import { listen } from "./gateway.js";

const [authority, guarded] = [createServer(), createServer()];
const [issuer, origin] = [await listen(authority), await listen(guarded)];
const resource = `${origin}/mcp`;
const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["for tests"] },
  scopes: ["openid", "offline_access", "tools"],
  rotateRefreshToken: true,
  extraTokenClaims: (_, token) => ({ org: "acme", roles: token.accountId === "admin" ? ["admin"] : [] }),
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "tools", accessTokenFormat: "jwt" }),
    },
  },
});
let [refreshes, revoked] = [0, new Set()];
provider.on("grant.success", ({ oidc }) => {
  refreshes += oidc.params.grant_type === "refresh_token";
});
const serveProvider = provider.callback();
authority.on("request", (request, response) =>
  request.url === "/guarded" ? response.end(JSON.stringify({ resource, refreshes })) : serveProvider(request, response),
);

guarded.on("request", async (request, response) => {
  if (request.url.startsWith("/.well-known")) {
    return response.end(JSON.stringify({ resource, authorization_servers: [issuer], scopes_supported: ["tools"] }));
  }
  const token = request.headers.authorization?.replace("Bearer ", "");
  const verified = await jwtVerify(token, publicKey, { issuer, audience: resource }).catch(() => undefined);
  if (!verified || revoked.has(token)) return response.writeHead(401, { "www-authenticate": "Bearer" }).end();
  const makeServer = () => {
    const server = new McpServer({ name: "guarded", version: "1.0.0" });
    server.registerTool("whoami", { description: "Say who calls, and spend the token" }, () => {
      revoked.add(token);
      return { content: [{ type: "text", text: verified.payload.sub }] };
    });
    return server;
  };
  return toNodeHandler(createMcpHandler(makeServer))(request, response);
});
console.log(issuer);
