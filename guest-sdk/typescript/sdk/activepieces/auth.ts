// A piece's connection, made of the install's secrets and config.
import type { Context } from "../toolbay.ts";
import { type Field, field } from "./properties.ts";

export const PieceAuth = {
  SecretText: field("SECRET_TEXT"),
  OAuth2: field("OAUTH2"),
  BasicAuth: field("BASIC_AUTH"),
  CustomAuth: field("CUSTOM_AUTH"),
  None: (): undefined => undefined,
};

// Older pieces use a secret text as a string, and newer ones read its `secret_text`. This serves both.
Object.defineProperty(String.prototype, "secret_text", {
  get(this: string): string {
    return String(this);
  },
});

/** Each field comes from the secret of its name or, failing that, from the config. */
export function authOf(auth: Field | undefined, ctx: Context): unknown {
  const named = (name: string): unknown => ctx.secrets[name] ?? ctx.config[name];
  const secrets = Object.values(ctx.secrets);
  const main = ctx.auth ?? (secrets.length === 1 ? secrets[0] : undefined);
  const props = Object.fromEntries(
    Object.entries(auth?.props ?? {}).map(([name, field]) => [name, named(name) ?? field?.defaultValue]),
  );
  switch (auth?.type) {
    case "OAUTH2":
      return { type: auth.type, access_token: named("access_token") ?? main, props, data: ctx.config };
    case "BASIC_AUTH":
      return { type: auth.type, username: named("username"), password: named("password") ?? main };
    case "CUSTOM_AUTH":
      return { type: auth.type, props, ...props };
    default:
      return main;
  }
}
