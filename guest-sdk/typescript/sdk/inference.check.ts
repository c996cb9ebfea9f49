// Never run: `tsc` fails here when a handler's arguments stop being inferred.
import { z } from "zod";
import { definePlugin } from "./toolbay.ts";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const hasType =
  <Expected>() =>
  <Actual>(_: Actual, ..._proof: Same<Actual, Expected> extends true ? [] : ["the type differs"]): void => {};

definePlugin({
  config: z.object({ region: z.string() }),
  tools: {
    plain: {
      description: "",
      input: {
        type: "object",
        properties: {
          n: { type: "integer" },
          unit: { enum: ["c", "f"] },
          tags: { type: "array", items: { type: ["string", "null"] } },
        },
        required: ["n"],
      },
      run: ({ n, unit, tags }, ctx) => {
        hasType<number>()(n);
        hasType<"c" | "f" | undefined>()(unit);
        hasType<(string | null)[] | undefined>()(tags);
        hasType<string>()(ctx.config.region);
      },
    },
    zod: {
      description: "",
      input: z.object({ n: z.number().default(1) }),
      run: ({ n }) => hasType<number>()(n),
    },
    bare: { description: "", run: (args) => hasType<Record<string, unknown>>()(args) },
  },
});
