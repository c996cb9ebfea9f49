//! The parts of a secret that give it away when an upstream echoes them alone. Redacting any other part would alter data.

use crate::keyring::decode_basic;

/// Anything shorter turns up in replies by chance, so it cannot be redacted without altering their data.
pub const MIN_SECRET_BYTES: usize = 8;
const LONGER_THAN_A_WORD: usize = 20;
const SHORTEST_USUAL_KEY: usize = 16;

/// With the secret itself.
pub fn telling_parts(secret: &str) -> Vec<String> {
    let mut parts = vec![secret.to_owned()];
    // The token of `Bearer abc12345` is such a part, and the last word of a passphrase is not.
    if let Some((scheme, token)) = secret.rsplit_once(' ') {
        let is_scheme = ["bearer", "token"].contains(&scheme.to_ascii_lowercase().as_str());
        if is_scheme || !is_word(token) {
            parts.push(token.to_owned());
        }
    }
    let credentials = decode_basic(secret).unwrap_or_else(|| secret.to_owned());
    if let Some((user, password)) = credentials.split_once(':') {
        let part = if is_key_as_user(user, password) {
            user
        } else {
            password
        };
        parts.push(part.to_owned());
    }
    parts.retain(|part| part.len() >= MIN_SECRET_BYTES);
    parts
}

/// Such as `Warehouse` or `api_token`.
fn is_word(text: &str) -> bool {
    let mut letters = text.chars().filter(|character| !"-_".contains(*character));
    text.len() < LONGER_THAN_A_WORD
        && letters.next().is_some_and(char::is_alphabetic)
        && letters.all(char::is_lowercase)
}

/// Some APIs take their key as the user, with a dummy for the password.
fn is_key_as_user(user: &str, password: &str) -> bool {
    if user.contains('@') || is_word(user) {
        return false;
    }
    let may_be_a_dummy = password.len() < MIN_SECRET_BYTES || is_word(password);
    password.len() <= 1 || (may_be_a_dummy && user.len() >= SHORTEST_USUAL_KEY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_redacted_alone_only_where_it_gives_the_secret_away() {
        for (secret, expected) in [
            ("me:long-password", Some("long-password")),
            ("AC0123456789abcdef0:9f8e7d6c5b4a", Some("9f8e7d6c5b4a")),
            ("key-12345:X", Some("key-12345")),
            ("1971800d4d82861d:api_token", Some("1971800d4d82861d")),
            ("ghp_abcdefgh12345:x-oauth-basic", Some("ghp_abcdefgh12345")),
            ("jane@example.com:abc123", None),
            ("administrator:hunter2", None),
            ("Bearer abcdefgh", Some("abcdefgh")),
            ("SSWS abcdEFGHijklMNOP", Some("abcdEFGHijklMNOP")),
            ("open the warehouse", None),
            ("Bearer 4821", None),
        ] {
            let expected: Vec<&str> = [secret].into_iter().chain(expected).collect();
            assert_eq!(telling_parts(secret), expected);
        }
    }

    #[test]
    fn a_whole_basic_header_is_decoded() {
        let parts = telling_parts("Basic bWU6bG9uZy1wYXNzd29yZA==");
        assert!(parts.contains(&"long-password".to_owned()), "{parts:?}");
    }
}
