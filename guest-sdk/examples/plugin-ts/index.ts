import { definePlugin } from "toolbay";

export default definePlugin({
  tools: {
    greet: {
      description: "Greet somebody by name",
      // JSON Schema, or a zod schema. Either way `run`'s arguments are typed from it.
      input: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
      run: ({ name }) => {
        console.log("greeting", name);
        return { greeting: `Hello, ${name}!` };
      },
    },
  },
});
