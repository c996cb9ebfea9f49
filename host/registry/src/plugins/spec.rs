//! A plugin from a description. The model writes it, and the same gate as for any code judges it.

use serde_json::json;
use toolbay_model::{Admin, Code, Error, Result, Slug};

use super::{Built, PluginSettings, is_the_code_s_fault, with_source};
use crate::Plugins;
use crate::key_scan::refuse_keys_in_code;
use crate::tenant_code::{Authored, check_size};

const MAX_SPEC_BYTES: usize = 256 * 1024;
const MAX_REPAIRS: usize = 2;

impl Plugins {
    pub(super) async fn build_from_spec(
        &self,
        admin: &Admin,
        name: &Slug,
        spec: &str,
        settings: &PluginSettings,
    ) -> Result<Built> {
        check_size("`spec`", spec.len(), MAX_SPEC_BYTES)?;
        refuse_keys_in_code("the spec", spec)?;
        let secrets = settings
            .secrets
            .iter()
            .flatten()
            .filter(|(_, value)| value.is_some())
            .map(|(name, _)| name);
        let grants = json!({ "origins": settings.allow, "secrets": secrets.collect::<Vec<_>>(), "tools": settings.tools });
        let mut messages = vec![
            json!({ "role": "system", "content": include_str!("prompt.md") }),
            json!({ "role": "user", "content": format!("{spec}\n\nIt is granted: {grants}") }),
        ];
        let mut repairs = 0;
        loop {
            let reply = self.llm.complete(&messages).await?;
            let source = code_in(&reply).to_owned();
            let built = match Authored::of_source(source.clone()) {
                Ok(authored) => {
                    self.build_authored(admin, name, authored, settings.clone())
                        .await
                }
                Err(too_long) => Err(Error::of_build(vec![too_long.detail.into()])),
            };
            let failure = match built {
                Ok(built) => {
                    return Ok(Built {
                        generated: true,
                        ..built
                    });
                }
                // That text is not shown.
                Err(error) if error.code == Code::KeyInSource => with_source(
                    Error::of_build(vec![error.detail.into()]),
                    String::new(),
                    true,
                ),
                Err(error) if is_the_code_s_fault(&error) => with_source(error, source, true),
                Err(error) => return Err(error),
            };
            if repairs == MAX_REPAIRS {
                return Err(failure);
            }
            let complaint = format!(
                "That does not build. Reply with the whole corrected file.\n\n{}",
                json!(failure.extra.diagnostics)
            );
            messages.extend([
                json!({ "role": "assistant", "content": reply }),
                json!({ "role": "user", "content": complaint }),
            ]);
            repairs += 1;
        }
    }
}

/// The longest fenced block, or the whole reply when it has none.
fn code_in(reply: &str) -> &str {
    let fences: Vec<_> = reply
        .match_indices("```")
        .map(|(at, _)| at)
        .filter(|at| *at == 0 || reply[..*at].ends_with('\n'))
        .collect();
    let blocks = fences.chunks(2).filter_map(|pair| {
        Some(
            reply[pair[0]..pair.get(1).copied().unwrap_or(reply.len())]
                .split_once('\n')?
                .1,
        )
    });
    blocks.max_by_key(|block| block.len()).unwrap_or(reply)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_taken_out_of_whatever_surrounds_it() {
        assert_eq!(code_in("plain ``` code"), "plain ``` code");
        assert_eq!(
            code_in("Run:\n```sh\nx\n```\nThen:\r\n```ts\r\nconst a = '```';\n```\nDone"),
            "const a = '```';\n"
        );
        assert_eq!(code_in("```ts\ncut short"), "cut short");
    }
}
