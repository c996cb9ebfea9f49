import type { Context } from "toolbay";

/** Counts the words of `input`, and how often it has been asked. */
export default async function countWords({ input = "" }: { input?: string }, ctx: Context): Promise<object> {
  const calls = ((await ctx.state.get<number>("calls")) ?? 0) + 1;
  await ctx.state.set("calls", calls);
  return { words: input.split(/\s+/).filter(Boolean).length, calls };
}
