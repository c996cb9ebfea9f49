//! Values pass through a script whole, or it throws by name.

use serde_json::json;
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::{Answer, Toolbay};

const ID: u64 = 9_007_199_254_740_993;

/// Its tool `p_run` evaluates an expression, which can use `args`, `ctx` and the mock's address in `url`.
async fn host_evaluating() -> (Toolbay, Mock) {
    let upstream = Mock::start(async |_| format!(r#"{{"id":{ID}}}"#));
    let source = "const run = (args, ctx) => new (async () => {}).constructor('args', 'ctx', 'url', `return ${args.code}`)(args, ctx, ctx.config.url);
                  export default { tools: { run: { description: 'Run', run }, echo: { description: 'Echo', run: (args) => args } } }";
    let request = json!({
        "name": "p",
        "allow": [upstream.url],
        "tools": ["p_echo"],
        "config": { "url": upstream.url, "id": ID },
        "secrets": { "key": "the-signing-key" },
    });
    let host = Toolbay::start();
    host.build_and_activate(source, request).await;
    (host, upstream)
}

async fn evaluate(host: &Toolbay, code: &str) -> Answer {
    host.call("p_run", json!({ "code": code, "id": ID })).await
}

#[tokio::test]
async fn a_large_integer_keeps_its_digits_wherever_json_enters() {
    let (host, _upstream) = host_evaluating().await;
    for entry in [
        "args.id",
        "ctx.config.id",
        "(await (await fetch(url)).json()).id",
        "JSON.parse(await (await fetch(url)).text()).id",
        "(await ctx.tools.call('p_echo', { id: args.id })).id",
        "(await ctx.state.set('k', [args.id]), await ctx.state.get('k'))[0]",
    ] {
        let result = evaluate(&host, &format!("(id => [id, `${{id}}`])({entry})"))
            .await
            .result();
        assert_eq!(result, json!([ID, ID.to_string()]), "{entry}");
    }
}

#[tokio::test]
async fn a_large_integer_goes_upstream_with_its_digits() {
    let (host, upstream) = host_evaluating().await;
    let code = "(await fetch(`${url}/orders/${args.id}`, { method: 'DELETE', body: JSON.stringify({ id: args.id }) })).ok";
    evaluate(&host, code).await.expect(200);
    let sent = &upstream.seen()[0];
    assert_eq!(sent.target, format!("/orders/{ID}"));
    assert_eq!(sent.json(), json!({ "id": ID }));
}

#[tokio::test]
async fn state_reads_back_as_it_was_written() {
    let (host, _upstream) = host_evaluating().await;
    for value in ["1e20", "undefined", "null", "10n ** 20n"] {
        let code =
            format!("(await ctx.state.set('k', {value}), await ctx.state.get('k')) === {value}");
        assert_eq!(evaluate(&host, &code).await.result(), true, "{value}");
    }
}

#[tokio::test]
async fn what_would_be_lost_or_garbled_throws_by_name() {
    let (host, _upstream) = host_evaluating().await;
    let hmac = "{ name: 'HMAC', hash: 'SHA-256' }, false, ['sign']";
    for (code, words) in [
        (
            "ctx.state.set('k', { seen: new Set([1]) })",
            "`seen` in the state's value is of type Set",
        ),
        ("ctx.state.set('k', new Uint8Array(1))", "Uint8Array"),
        ("ctx.state.set('k', undefined + 1)", "NaN"),
        ("ctx.state.set({}, 1)", "key must be text"),
        ("ctx.state.set('k', 1, { ttl: 5 })", "no option `ttl`"),
        ("ctx.state.set('k', 1, { ttlMs: -5 })", "ttlMs"),
        ("ctx.state.set('k', 1, 5000)", "options as an object"),
        (
            "ctx.state.set('k', ctx.secrets.key)",
            "the secret `key` cannot be kept in state",
        ),
        (
            "({ rows: new Map([[1, 2]]) })",
            "`rows` in the result is of type Map",
        ),
        ("[1].map(async (n) => n)", "Promise"),
        ("fetch(url)", "the result is of type Response"),
        (
            "ctx.tools.call('p_echo', { tags: new Set() })",
            "`tags` in the arguments",
        ),
        (
            &format!(
                "crypto.subtle.importKey('raw', new TextEncoder().encode(ctx.secrets.key), {hmac})"
            ),
            "the secret `key` cannot be a key",
        ),
        (
            "crypto.subtle.digest('SHA-256', new TextEncoder().encode(`a${ctx.secrets.key}`))",
            "cannot be hashed",
        ),
        ("'a'.localeCompare('B')", "localeCompare"),
        (
            "new Date().toLocaleDateString('en-GB')",
            "toLocaleDateString",
        ),
    ] {
        evaluate(&host, code)
            .await
            .refused_with(424, "tool_failed", words);
    }
}

#[tokio::test]
async fn a_bundle_that_names_a_locale_method_gets_node_s_value() {
    let host = Toolbay::start();
    let source = "const day = new Date('2026-03-04T23:30:00Z');
                  const run = ({ locale }) => [
                    day.toLocaleDateString('en-GB'),
                    day.toLocaleDateString(locale, { timeZone: 'Asia/Tokyo' }),
                    ['b', 'Z', 'é', 'a'].sort((left, right) => left.localeCompare(right)).join(''),
                  ];
                  export default { tools: { run: { description: 'Run', run } } }";
    host.build_and_activate(source, json!({ "name": "p" }))
        .await;
    let result = host
        .call("p_run", json!({ "locale": "de-DE" }))
        .await
        .result();
    assert_eq!(result, json!(["04/03/2026", "5.3.2026", "abéZ"]));
}

#[tokio::test]
async fn a_piece_s_request_is_sent_whole_or_refused() {
    let upstream = Mock::start(async |_: Seen| format!(r#"{{"id":{ID}}}"#));
    let source = "import { createAction, createPiece, Property } from '@activepieces/pieces-framework';
                  import { httpClient } from '@activepieces/pieces-common';
                  const requests = {
                    blob: { body: new Blob(['content']), headers: new Headers({ 'x-key': 'kept' }) },
                    nested: { queryParams: { filter: { a: 1 } } },
                    set: { body: new Set([1]) },
                  };
                  const run = async ({ propsValue: { url, which } }) =>
                    (await httpClient.sendRequest({ method: 'POST', url, ...requests[which] })).body;
                  const props = { url: Property.ShortText({}), which: Property.ShortText({}) };
                  export const piece = createPiece({ displayName: 'P', actions: [createAction({ name: 'send', props, run })] })";
    let host = Toolbay::start();
    host.build_and_activate(source, json!({ "name": "p", "allow": [upstream.url] }))
        .await;
    let send = async |which: &str| {
        host.call("p_send", json!({ "url": upstream.url, "which": which }))
            .await
    };
    assert_eq!(send("blob").await.result(), json!({ "id": ID }));
    send("nested")
        .await
        .refused_with(424, "tool_failed", "`filter` is an object");
    send("set").await.refused_with(424, "tool_failed", "a Set");
    let seen = upstream.seen();
    assert_eq!(seen.len(), 1);
    assert_eq!(seen[0].body, "content");
    assert_eq!(seen[0].header("x-key"), "kept");
}

#[tokio::test]
async fn a_pattern_that_looks_ahead_is_checked_on_a_long_string() {
    let host = Toolbay::start();
    let source = r"import { definePlugin } from 'toolbay';
        const input = { type: 'object', properties: { text: { type: 'string', pattern: '^(?!DROP)' } } };
        export default definePlugin({ tools: { take: { input, run: () => 'ran' } } });";
    host.build_and_activate(source, json!({ "name": "p" }))
        .await;
    let call = async |start: &str, length: usize| {
        host.call(
            "p_take",
            json!({ "text": start.to_owned() + &"x".repeat(length) }),
        )
        .await
    };
    call("keep", 2000).await.expect(200);
    call("DROP", 2000)
        .await
        .refused_with(400, "invalid_arguments", "/text");
    call("DROP", 20_000)
        .await
        .refused_with(400, "invalid_arguments", "16384 characters");
}

#[tokio::test]
async fn logging_an_iterator_does_not_use_it_up() {
    let (host, _upstream) = host_evaluating().await;
    let code = "((digits) => (console.log(digits), [...digits].length))('a1b2'.matchAll(/\\d/g))";
    assert_eq!(evaluate(&host, code).await.result(), 2);
}

#[tokio::test]
async fn a_config_whose_check_throws_is_not_taken_for_a_valid_one() {
    let source = "import { z } from 'zod';
        const config = z.object({ url: z.string().refine((url) => new URL(url).protocol === 'https:') });
        export default { config, needs: () => ({}), tools: { run: { description: 'Run', run: (_, ctx) => ctx.config } } }";
    let host = Toolbay::start();
    let request = json!({ "name": "p", "source": source, "config": { "url": "x" } });
    host.post("plugins/build", request)
        .await
        .refused_with(400, "invalid_config", "threw");
}
