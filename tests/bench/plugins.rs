//! Building a plugin, and calling it.

use std::fs::File;

use std::time::Instant;

use serde_json::json;
use toolbay_harness::{Author, Toolbay, guests, succeed};

use crate::table::median;

pub const ARGUMENTS: &str = r#"{"name":"world"}"#;
pub const EXPECTED: &str = "Hello, world!";
const BUILDS: usize = 5;
const CALLS: usize = 2000;

fn plugin(imports: &str, input: &str) -> String {
    let tool = format!(
        "{{ description: 'Greet', input: {input}, run: ({{ name }}) => ({{ greeting: `Hello, ${{name}}!` }}) }}"
    );
    format!(
        "import {{ definePlugin }} from 'toolbay'; {imports} export default definePlugin({{ tools: {{ greet: {tool} }} }});"
    )
}

/// Each one's name and source.
pub fn scripts() -> [(&'static str, String); 2] {
    [
        (
            "plain",
            plugin(
                "",
                "{ type: 'object', properties: { name: { type: 'string' } } }",
            ),
        ),
        (
            "zod",
            plugin("import { z } from 'zod';", "z.object({ name: z.string() })"),
        ),
    ]
}

/// Each build has other text, so none finds its native code in the cache.
async fn build_seconds(host: &Toolbay, name: &str, source: &str) -> f64 {
    let mut samples = Vec::new();
    for _ in 0..BUILDS {
        let source = format!(
            "{source} globalThis.nonce = '{}';",
            hex::encode(rand::random::<[u8; 8]>())
        );
        let started = Instant::now();
        host.post("plugins/build", json!({ "name": name, "source": source }))
            .await
            .expect(201);
        samples.push(started.elapsed().as_secs_f64());
    }
    median(samples.into_iter())
}

/// From before the instance is made until after it is dropped, as `toolbay plugin dev` reports it.
fn fresh_call_ms(host: &Toolbay, author: &Author, path: &str) -> f64 {
    author.write("calls", &format!("greet {ARGUMENTS}\n").repeat(CALLS));
    let output = succeed(
        author
            .command(host, ".", &["dev", path])
            .stdin(File::open(author.path("calls")).unwrap()),
    );
    assert_eq!(output.matches(EXPECTED).count(), CALLS);
    median(output.lines().filter_map(|line| {
        line.strip_prefix("[usage] ")?
            .split(' ')
            .next()?
            .parse()
            .ok()
    }))
}

pub async fn run() {
    let host = Toolbay::start();
    let author = Author::new();
    println!("\n| Plugin | build, s | fresh call, ms |\n|---|--:|--:|");
    std::fs::write(
        author.path("rust.wasm"),
        guests::component("example-plugin"),
    )
    .unwrap();
    author.run(&host, ".", &["push", "rust.wasm"]);
    println!(
        "| rust | | {:.3} |",
        fresh_call_ms(&host, &author, "rust.wasm")
    );
    for (name, source) in &scripts() {
        author.write(&format!("{name}/index.ts"), source);
        println!(
            "| {name} | {:.2} | {:.3} |",
            build_seconds(&host, name, source).await,
            fresh_call_ms(&host, &author, name)
        );
    }
}
