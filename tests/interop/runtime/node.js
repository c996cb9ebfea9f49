// `node node.js BASE`: evaluates the expressions on standard input, and prints their outcomes.
import { json } from "node:stream/consumers";
import plugin from "./plugin.js";

const outcomes = [];
for (const expression of await json(process.stdin)) {
  outcomes.push(await plugin.tools.run.run({ expression, base: process.argv[2] }));
}
process.stdout.write(JSON.stringify(outcomes), () => process.exit());
