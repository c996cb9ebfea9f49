// The fields that installs of every source share.
import type { Model } from "../../api/types.ts";
import {
  choice,
  flag,
  folded,
  formOf,
  group,
  lines,
  map,
  required,
  secret,
  text,
  usually,
  whole,
} from "../../forms/builders.tsx";
import type { Schema } from "../../forms/schema.ts";

export const NAME = required(text("Name", "Lower-case letters, digits, - and _. It goes into the names of its tools."));
export const ALLOW = lines(
  "Origins that it may reach",
  "Such as https://api.example.com, beyond any that its config names.",
);
export const GRANTED_TOOLS = lines("Tools that it may call");
export const SECRET = secret(
  "Secret",
  "The org's token for it, if it needs one. For a service with OAuth, sign in after adding it.",
);
export const SECRETS = map("Secrets", "secret", secret(""), "The org's secrets, by name. They are never shown again.");
export const HEADERS = folded(
  map("Headers", "header", text(""), "In a value, {name} stands for the secret of that name."),
);
export const LABELS = folded(map("Labels", "label", text("")));

export const LIMITS = folded(
  group<Model<"InstallLimits">>("Limits", {
    timeoutMs: whole("Time for a call, in ms"),
    memoryMb: whole("Memory for a call, in MB"),
  }),
);

export const OAUTH = folded(
  group<Model<"OAuthRequest">>(
    "OAuth",
    {
      grant: usually(
        choice<Model<"GrantType">>("Grant", ["authorization_code", "client_credentials"]),
        "authorization_code",
      ),
      issuer: text("Issuer"),
      authorizationUrl: text("Authorization URL"),
      tokenUrl: text("Token URL"),
      revocationUrl: text("Revocation URL"),
      clientId: text("Client id"),
      clientSecret: secret("Client secret", "Left empty, the stored one stays."),
      keyId: text("Key id", "For a client secret that is a private key."),
      scopes: lines("Scopes"),
      resource: text("Resource"),
      parameters: map("More parameters", "parameter", text("")),
      secretInBody: flag("Send the client secret in the body"),
      sharedRedirect: flag("Use the redirect address that all servers share"),
    },
    "An MCP server that follows the specification needs none of this.",
  ),
);

type Signing<Type> = Extract<Model<"Signing">, { type: Type }>;

const ENCODINGS = ["hex", "base64"] as const;

const SIGNINGS: Schema[] = [
  { title: "none", type: "null" },
  group<Signing<"hmac">>("HMAC", {
    type: required(choice("Type", ["hmac"])),
    hash: required(choice<Model<"HmacHash">>("Hash", ["sha1", "sha256", "sha384", "sha512"])),
    message: required(text("Message")),
    encoding: required(choice("Encoding", ENCODINGS)),
    keyEncoding: choice("Encoding of the key", ENCODINGS),
  }),
  group<Signing<"aws-sigv4">>("AWS Signature 4", {
    type: required(choice("Type", ["aws-sigv4"])),
    accessKeyId: required(text("Secret that is the access key id")),
    sessionToken: text("Secret that is the session token"),
    region: required(text("Region")),
    service: required(text("Service")),
  }),
  group<Signing<"jwt">>("JWT", {
    type: required(choice("Type", ["jwt"])),
    algorithm: required(choice<Model<"JwtAlgorithm">>("Algorithm", ["RS256", "PS256", "ES256", "ES384"])),
    issuer: required(text("Issuer")),
    subject: text("Subject"),
    audience: text("Audience"),
    scope: text("Scope"),
    keyId: text("Key id"),
    seconds: whole("Lifetime, in seconds"),
  }),
];

const USES = formOf<Model<"SecretUse">>({
  query: lines("Query parameters that may carry it"),
  body: lines("Fields of a body that may carry it"),
  sign: { title: "Signing", anyOf: SIGNINGS, own: () => ({}) },
});

export const SECRET_USE = folded(
  map(
    "Further uses of secrets",
    "secret's use",
    USES,
    "By the secret's name. Without one, a secret goes only into headers.",
  ),
);
