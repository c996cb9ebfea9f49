// Stands in for @activepieces/pieces-framework. A piece becomes a plugin, and each action a tool.
import { Buffer } from "buffer";
import type { Context, JsonSchema, Tool } from "../toolbay.ts";
import { authOf } from "./auth.ts";
import { type Props, schemaOf, withDefaults } from "./properties.ts";

export { PieceAuth } from "./auth.ts";
export { Property, PropertyType } from "./properties.ts";
export { TriggerStrategy, WebhookHandshakeStrategy, WebhookRenewStrategy } from "./shared.ts";

// Pieces are written for Node, and take this global for granted.
Object.assign(globalThis, { Buffer });

export const StoreScope = { PROJECT: "COLLECTION", FLOW: "FLOW" } as const;

export interface Action {
  name: string;
  displayName?: string;
  description?: string;
  props?: Props;
  auth?: Props[string];
  requireAuth?: boolean;
  run(context: ReturnType<typeof contextOf>): unknown;
}

interface Piece {
  displayName: string;
  auth?: Props[string] | Props[string][];
  actions?: Action[];
}

export const createAction = (action: Action): Action => action;

/** A trigger starts a flow, and there are no flows here, so triggers are accepted and never run. */
export const createTrigger = <T>(trigger: T): T => trigger;

export function createPiece(piece: Piece): Piece & { tools: Record<string, Tool<JsonSchema>> } {
  const toolOf = (action: Action): [string, Tool<JsonSchema>] => [
    action.name,
    {
      title: action.displayName,
      description: action.description || action.displayName || "",
      input: schemaOf(action.props ?? {}),
      run: (args, ctx) => action.run(contextOf(piece, action, args, ctx)),
    },
  ];
  return { ...piece, tools: Object.fromEntries((piece.actions ?? []).map(toolOf)) };
}

function contextOf(piece: Piece, action: Action, args: Record<string, unknown>, ctx: Context) {
  const lacking = (name: string): never => {
    throw new Error(`\`context.${name}\` belongs to ActivePieces flows, and toolbay has none`);
  };
  return {
    propsValue: withDefaults(action.props ?? {}, args),
    auth: authOf([action.auth ?? piece.auth].flat()[0], ctx),
    executionType: "BEGIN",
    store: {
      get: async (key: string): Promise<unknown> => (await ctx.state.get(key)) ?? null,
      put: (key: string, value: unknown): Promise<unknown> => ctx.state.set(key, value).then(() => value),
      delete: (key: string): Promise<void> => ctx.state.delete(key).then(() => undefined),
    },
    files: { write: (): never => lacking("files") },
    connections: { get: (): never => lacking("connections") },
    run: { pause: (): never => lacking("run"), stop: (): never => lacking("run") },
  };
}
