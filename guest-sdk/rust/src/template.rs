//! Text of a config in which `{name}` stands for the secret of that name.

use crate::{Context, Failure};

/// The names of the secrets that the text asks for.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let is_name = |name: &&str| {
        !name.is_empty()
            && name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "_-.:".contains(letter))
    };
    let candidates = text
        .split('{')
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('}')?.0));
    candidates.filter(is_name)
}

/// Puts in the placeholder of each secret that there is.
pub fn fill(mut text: String, context: &Context) -> String {
    for (name, placeholder) in &context.secrets {
        text = text.replace(&format!("{{{name}}}"), placeholder);
    }
    text
}

/// For a call that cannot be made, as its config names a secret that is not there.
pub fn missing(name: &str) -> Failure {
    Failure::new(
        "missing_secret",
        format!(
            "the config has `{{{name}}}`, and neither you nor the install has a secret `{name}`"
        ),
    )
}
