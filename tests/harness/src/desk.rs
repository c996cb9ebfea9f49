//! A plugin that has a prompt, resources, a tool that asks and a tool that takes its time.

use serde_json::{Value, json};

use crate::{Api, column, eventually};

pub const DESK: &str = r#"
const form = { type: "object", properties: { seat: { type: "string", maxLength: 3 } }, required: ["seat"] };
const count = async (ctx: any, key: string) => {
  const runs = Number((await ctx.state.get(key)) ?? 0) + 1;
  await ctx.state.set(key, runs);
  return runs;
};
export default {
  prompts: { greet: {
    description: "Greets somebody",
    arguments: { name: { required: true } },
    complete: { name: (text: string) => ["Ada", "Bo"].filter((name) => name.startsWith(text)) },
    get: ({ name }: any) => `Greet ${name}.`,
  } },
  resources: {
    rules: { uri: "desk://rules", mimeType: "text/plain", read: (_: any, ctx: any) => `The rules of ${ctx.config.place ?? "the desk"}` },
    logo: { uri: "desk://logo", read: () => new Uint8Array([0, 255]) },
    note: { uri: "desk://notes/{id}", read: ({ id }: any) => ({ "1": "Write to ada@example.com" })[id as string] },
    view: { uri: "ui://desk/view.html", mimeType: "text/html;profile=mcp-app", read: () => "<p>A view</p>" },
  },
  tools: {
    book: { description: "Asks for a seat", run: async (_: any, ctx: any) => ({ runs: await count(ctx, "book"), answer: await ctx.ask({ message: "Which seat?", form }) }) },
    wait: { description: "Takes its time", run: async ({ ms }: any, ctx: any) => {
      const runs = await count(ctx, "wait");
      await new Promise((done) => setTimeout(done, ms));
      await count(ctx, "waited");
      return { runs };
    } },
    runs: { description: "Counts", run: async ({ of }: any, ctx: any) => (await ctx.state.get(of)) ?? 0 },
    show: { description: "Has a view", meta: { ui: { resourceUri: "ui://desk/view.html" } }, run: () => "shown" },
    press: { description: "Is for the view", meta: { ui: { visibility: ["app"] } }, run: () => "pressed" },
  },
}"#;

pub fn takes_forms() -> Value {
    json!({ "elicitation": { "form": {} } })
}

pub fn seat(seat: &str) -> Value {
    json!({ "action": "accept", "content": { "seat": seat } })
}

impl Api {
    /// Leaves its prompt and its resources off.
    pub async fn build_desk(&self, name: &str) {
        self.build_and_activate(DESK, json!({ "name": name, "config": { "place": name } }))
            .await;
    }

    pub async fn activate_items(&self) {
        for list in ["prompts", "resources", "resources/templates"] {
            let names = column(&self.get(list).await.expect(200)["items"], "name");
            self.put("activation", json!({ "activate": names }))
                .await
                .expect(200);
        }
    }

    /// How often the desk has reached that point.
    pub async fn desk_runs(&self, of: &str) -> Value {
        self.call("desk_runs", json!({ "of": of })).await.result()
    }

    /// Gives its id.
    pub async fn start_task(&self, name: &str, arguments: Value) -> String {
        let request =
            json!({ "name": name, "arguments": arguments, "clientCapabilities": takes_forms() });
        self.post("tasks", request).await.expect(202)["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub async fn task_once(&self, id: &str, status: &str) -> Value {
        let read = async || self.get(&format!("tasks/{id}")).await.expect(200);
        eventually(&format!("the task to be {status}"), async || {
            read().await["status"] == status
        })
        .await;
        read().await
    }
}
