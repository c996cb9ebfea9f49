//! Whether a URI is one that an RFC 6570 template can give.

use percent_encoding::percent_decode_str;

/// It takes time in proportion to the URI's length for each part of the template.
pub fn matches(template: &str, uri: &str) -> bool {
    // Whether what has been matched so far can end at each offset.
    let mut ends = vec![false; uri.len() + 1];
    ends[0] = true;
    let mut rest = template;
    while !rest.is_empty() && ends.contains(&true) {
        let (literal, after) = rest.split_once('{').unwrap_or((rest, ""));
        let (expression, after) = after.split_once('}').unwrap_or((after, ""));
        ends = after_literal(&ends, uri.as_bytes(), literal.as_bytes());
        if !expression.is_empty() {
            after_expression(&mut ends, uri.as_bytes(), expression);
        }
        rest = after;
    }
    ends[uri.len()] && !climbs(uri) && !is_disguised(uri)
}

/// How much of it is fixed. Of two templates that match, the one with more is meant.
pub fn fixed_length(template: &str) -> usize {
    template
        .split('{')
        .map(|part| part.rsplit('}').next().map_or(0, str::len))
        .sum()
}

fn after_literal(ends: &[bool], uri: &[u8], literal: &[u8]) -> Vec<bool> {
    let follows = |end: usize| {
        end.checked_sub(literal.len())
            .is_some_and(|start| ends[start] && uri[start..end] == *literal)
    };
    (0..ends.len()).map(follows).collect()
}

fn after_expression(ends: &mut [bool], uri: &[u8], expression: &str) {
    let (start, barred): (Option<u8>, &[u8]) = match expression.as_bytes()[0] {
        b'+' => (None, b""),
        b'#' => (Some(b'#'), b""),
        b'/' if expression.contains(['*', ',']) => (Some(b'/'), b"?#"),
        first @ (b'/' | b'.' | b';') => (Some(first), b"/?#"),
        first @ (b'?' | b'&') => (Some(first), b"#"),
        // Servers write `{path*}` for several segments.
        _ if expression.ends_with('*') => (None, b"?#"),
        _ => (None, b"/?#"),
    };
    let mut is_inside = false;
    let mut could_start = ends[0];
    for (offset, byte) in uri.iter().enumerate() {
        let is_allowed = !barred.contains(byte);
        is_inside = (is_inside && is_allowed)
            || (could_start && start.map_or(is_allowed, |start| start == *byte));
        could_start = ends[offset + 1];
        ends[offset + 1] |= is_inside;
    }
}

/// The same for the spellings that some server takes for one URI.
pub fn plain(uri: &str) -> String {
    let decoded = percent_decode_str(uri).decode_utf8_lossy().to_lowercase();
    let segments = decoded
        .split(['/', '\\'])
        .map(str::trim)
        .filter(|segment| !segment.is_empty());
    Vec::from_iter(segments).join("/")
}

/// A server would resolve `..`, and so leave what the template's fixed part confines it to.
fn climbs(uri: &str) -> bool {
    plain(uri)
        .split(['/', '?', '#'])
        .any(|segment| matches!(segment.trim(), "." | ".."))
}

/// No expansion is written so, and a server would read it as something that a rule's condition has not seen.
fn is_disguised(uri: &str) -> bool {
    let escaped = uri
        .split('%')
        .skip(1)
        .filter_map(|rest| u8::from_str_radix(rest.get(..2)?, 16).ok());
    let mut needless = escaped.filter(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(byte));
    uri.contains(char::is_control) || uri.trim() != uri || needless.next().is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_variable_takes_what_its_operator_allows() {
        for (template, uri, expected) in [
            ("a://x/{id}", "a://x/1", true),
            ("a://x/{id}", "a://x/1/2", false),
            ("a://x/{id}", "a://x/1?all", false),
            ("a://x/{id}", "a://y/1", false),
            ("a://x/{id}/data", "a://x/1/data", true),
            ("a://x/{+path}", "a://x/1/2", true),
            ("a://x/{+path}", "a://x/../y", false),
            ("a://x/{id}", "a://x/%2E%2e%2Fy", false),
            ("a://x{/path*}", "a://x/1/2", true),
            ("a://x{/path*}", "a://xy/1", false),
            ("a://x{?q,limit}", "a://x?q=1&limit=2", true),
            ("a://x{?q}", "a://x", true),
            ("a://x", "a://x/", false),
            ("a://x/{+path}", "a://x/1?/../../y", false),
            ("a://x/{id}", "a://x/%73ecret", false),
            ("a://x/{id}", "a://x/a%20b", true),
            ("a://x/{id}", "a://x/a\tb", false),
            ("a://x/{id}", "a://x/a ", false),
        ] {
            assert_eq!(matches(template, uri), expected, "{template} {uri}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_template_matches_its_own_expansions(parts in prop::collection::vec(("[a-c/:é]{0,4}", "([a-c0-9]|%20){0,4}"), 0..5)) {
            let template: String = parts.iter().map(|(fixed, _)| format!("{fixed}{{v}}")).collect();
            let uri: String = parts.iter().map(|(fixed, value)| format!("{fixed}{value}")).collect();
            prop_assert!(matches(&template, &uri));
            prop_assert!(!matches(&template, &(uri + "?")));
        }
    }
}
