//! Finds credentials in source text, by the prefixes that their issuers give them. Length and
//! randomness alone say nothing, as ids, hashes and icons have both.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use toolbay_model::{Code, Result, excerpt};

const FORMATS: [(&str, &str); 27] = [
    ("a toolbay key", "tb_[0-9a-f]{48}"),
    (
        "a private key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----[\s\\rn'\x22+,`]*([\w-]+: [^\n]*\n\s*)*[A-Za-z0-9+/]{4}",
    ),
    (
        "a JSON Web Token",
        r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20}",
    ),
    ("an Anthropic key", r"sk-ant-[a-z]+[0-9]*-[\w-]{20}"),
    (
        "an OpenAI or similar key",
        r"sk-((proj|svcacct|admin|or-v1)-[\w-]{20}|[A-Za-z0-9]{20})",
    ),
    (
        "a Hanzo key",
        "hk-([0-9a-f]{8}-[0-9a-f-]{27}|[A-Za-z0-9]{20})",
    ),
    ("an xAI or Groq key", "(xai-|gsk_)[A-Za-z0-9]{40}"),
    ("a Hugging Face token", "hf_[A-Za-z0-9]{30}"),
    ("an AWS access key", r"(AKIA|ASIA)[A-Z0-9]{16}\b"),
    (
        "a Google key",
        r"(AIza[\w-]{35}|GOCSPX-[\w-]{24}|ya29\.[\w-]{30})",
    ),
    ("an Azure storage key", "AccountKey=[A-Za-z0-9+/]{80}"),
    ("a DigitalOcean token", "do[por]_v1_[0-9a-f]{64}"),
    (
        "a GitHub token",
        r"(gh[pousr]_[A-Za-z0-9]{30}|github_pat_\w{40})",
    ),
    ("a GitLab token", r"gl(pat|dt|rt|ptt)-[\w-]{20}"),
    ("an npm token", "npm_[A-Za-z0-9]{36}"),
    ("a PyPI token", r"pypi-AgE[\w-]{50}"),
    (
        "a Slack token",
        r"(xox[abeprs](\.xox[bp])?|xapp)-[0-9][\w-]{15}",
    ),
    (
        "a Slack webhook",
        r"https://hooks\.slack\.com/services/T\w+/B\w+/[A-Za-z0-9]{20}",
    ),
    (
        "a Discord webhook",
        r"https://discord(app)?\.com/api/webhooks/[0-9]+/[\w-]{60}",
    ),
    ("a Telegram bot's token", r"[0-9]{8,10}:AA[\w-]{33}"),
    (
        "a Stripe key",
        "([sr]k_(live|test)_[A-Za-z0-9]{16}|whsec_[A-Za-z0-9]{24})",
    ),
    ("a Shopify token", "shp(at|ca|pa|ss)_[0-9a-f]{32}"),
    ("a SendGrid key", r"SG\.[\w-]{22}\.[\w-]{40}"),
    ("a Linear key", "lin_api_[A-Za-z0-9]{40}"),
    ("a Notion token", "ntn_[A-Za-z0-9]{40}"),
    ("a Supabase key", r"(sbp_[0-9a-f]{40}|sb_secret_[\w-]{20})"),
    ("a Vault token", r"hv[sb]\.[\w-]{24}[\w-]*[0-9]"),
];

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern)
        .unicode(false)
        .build()
        .expect("the formats are valid patterns")
}

/// A key starts a word. In the middle of base64, any prefix turns up by chance.
static ANY: LazyLock<Regex> = LazyLock::new(|| {
    compile(&format!(
        r"(?:^|[^\w+/-]|//|\\n)(?P<key>{})",
        FORMATS.map(|(_, pattern)| pattern).join("|")
    ))
});

/// What documentation shows in a key's place. The last is the claim `"sub":"1234567890"` of the usual sample JWT.
static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    compile("(?i:example|placeholder|redacted|your[_-]|x{12})|eyJzdWIiOiIxMjM0NTY3ODkwI")
});

pub(crate) fn holds_key(text: &str) -> bool {
    ANY.is_match(text.as_bytes())
}

pub(crate) fn refuse_keys_in_code(file: &str, text: &str) -> Result<()> {
    refuse_keys(file, text, "give it under `secrets`, and use `ctx.secrets`")
}

/// The refusal gives the place and the kind, and never the text.
pub(crate) fn refuse_keys(file: &str, text: impl AsRef<[u8]>, advice: &str) -> Result<()> {
    let text = text.as_ref();
    let mut candidates = ANY
        .captures_iter(text)
        .filter_map(|found| found.name("key"));
    let Some(key) = candidates
        .find(|key| !is_inside_base64(&text[..key.start()]) && !EXAMPLE.is_match(key.as_bytes()))
    else {
        return Ok(());
    };
    let kind = FORMATS
        .iter()
        .find(|(_, pattern)| compile(pattern).is_match(key.as_bytes()))
        .map_or("a key", |(kind, _)| kind);
    let line = text[..key.start()]
        .iter()
        .filter(|byte| **byte == b'\n')
        .count()
        + 1;
    let detail = format!(
        "line {line} of {} holds what looks like {kind}: {advice}",
        excerpt(file, 200)
    );
    let mut error = Code::KeyInSource.because(detail);
    error.extra.file = Some(excerpt(file, 200));
    error.extra.line = Some(line);
    Err(error)
}

/// `//` starts a comment, and is also two digits of base64.
fn is_inside_base64(before: &[u8]) -> bool {
    let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    before.ends_with(b"//") && before.iter().rev().take_while(is_digit).nth(8).is_some()
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Patterns for whole keys, so that no key-shaped text is in this file.
    const KEYS: [&str; 12] = [
        "tb_[0-9a-f]{48}",
        "-----BEGIN RSA PRIVATE KEY-----(\n|\\\\n|\r\n)[A-Za-z0-9]{64}",
        r"eyJ[A-Za-z0-9]{17}\.eyJ[A-Za-z0-9_-]{40}\.[A-Za-z0-9_-]{43}",
        "sk-ant-api03-[A-Za-z0-9_-]{95}",
        "sk-(proj-[A-Za-z0-9_-]{120}|[A-Za-z0-9]{48})",
        "AKIA[A-Z2-7]{16}",
        "AIza[A-Za-z0-9_-]{35}",
        "ghp_[A-Za-z0-9]{36}",
        "github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{59}",
        "xoxb-[0-9]{11}-[0-9]{12}-[A-Za-z0-9]{24}",
        "sk_live_[A-Za-z0-9]{24}",
        "hf_[A-Za-z]{34}",
    ];

    #[test]
    fn look_alikes_pass() {
        let harmless = [
            "const task = 'risk-assessment-of-the-quarterly-report'; // class sk-fading-circle-spinner-wrapper",
            "id: '123e4567-e89b-12d3-a456-426614174000', price: 'price_1MoBy5LkdIwHu7ixZhnattbh', key: 'pk_live_0123456789abcdefghij'",
            "if (pem.startsWith('-----BEGIN PRIVATE KEY-----')) return token.startsWith('ghp_') || 'xoxb-your-token';",
            "const apiKey = ctx.secrets.apiKey; const disk_live_migration_controller = npm_package_dependencies_esbuild;",
        ];
        for text in harmless {
            assert!(refuse_keys_in_code("a", text).is_ok(), "{text}");
        }
        assert!(refuse_keys_in_code("a", &format!("iVBORw0KGgo//AKIA{}/", "A".repeat(16))).is_ok());
    }

    proptest! {
        #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_key_is_refused_by_its_line_without_being_repeated(
            key in prop::sample::select(KEYS.to_vec()).prop_flat_map(|pattern| pattern),
            lead in prop::sample::select(vec!["", "x = \"", "`Bearer ", "//", "?key="]),
            lines in 0..5usize,
        ) {
            let error = refuse_keys_in_code("a.ts", &format!("{}{lead}{key}\"", "é\r\n".repeat(lines))).unwrap_err();
            prop_assert_eq!(error.extra.line, Some(lines + 1));
            prop_assert!(!error.detail.contains(&key[key.len() - 10..]));
        }

        #[test]
        fn random_data_passes(bytes in prop::collection::vec(any::<u8>(), 3000)) {
            let text = format!("'data:image/png;base64,{}' '{}'", BASE64_STANDARD.encode(&bytes), toolbay_model::Digest::of(&bytes));
            prop_assert!(refuse_keys_in_code("a", &text).is_ok());
        }
    }
}
