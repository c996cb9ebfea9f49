//! Server-sent events, as the HTML standard defines them.

use std::collections::VecDeque;
use std::mem::take;
use std::time::Duration;

use crate::Result;
use crate::http::Response;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// `message` unless the server named another.
    pub kind: String,
    pub data: String,
}

/// The events of one reply.
#[derive(Debug)]
pub struct Events {
    response: Response,
    parser: Parser,
}

impl Events {
    pub(crate) fn new(response: Response) -> Self {
        Self {
            response,
            parser: Parser::default(),
        }
    }

    /// The next event, or `None` at the end of the reply.
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        while self.parser.ready.is_empty() {
            match self.response.chunk()? {
                Some(chunk) => self.parser.feed(&chunk),
                None => break,
            }
        }
        Ok(self.parser.ready.pop_front())
    }

    /// The `Last-Event-ID` with which to resume.
    pub fn last_id(&self) -> Option<&str> {
        Some(self.parser.last_id.as_str()).filter(|id| !id.is_empty())
    }

    /// How long the server asked us to wait before resuming.
    pub fn retry(&self) -> Option<Duration> {
        self.parser.retry
    }
}

#[derive(Debug, Default)]
struct Parser {
    ready: VecDeque<Event>,
    line: Vec<u8>,
    after_carriage_return: bool,
    past_first_line: bool,
    kind: String,
    data: Option<String>,
    id: String,
    last_id: String,
    retry: Option<Duration>,
}

impl Parser {
    fn feed(&mut self, mut bytes: &[u8]) {
        while let Some(&first) = bytes.first() {
            if take(&mut self.after_carriage_return) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let Some(end) = bytes.iter().position(|byte| matches!(byte, b'\r' | b'\n')) else {
                return self.line.extend_from_slice(bytes);
            };
            self.line.extend_from_slice(&bytes[..end]);
            self.after_carriage_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        let bytes = take(&mut self.line);
        let text = String::from_utf8_lossy(&bytes);
        let line = if self.past_first_line {
            &text
        } else {
            text.trim_start_matches('\u{feff}')
        };
        self.past_first_line = true;
        if line.is_empty() {
            return self.end_event();
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match (field, &mut self.data) {
            ("data", Some(data)) => data.extend(["\n", value]),
            ("data", None) => self.data = Some(value.to_owned()),
            ("event", _) => value.clone_into(&mut self.kind),
            ("id", _) if !value.contains('\0') => value.clone_into(&mut self.id),
            ("retry", _) => {
                self.retry = value.parse().ok().map(Duration::from_millis).or(self.retry)
            }
            _ => {}
        }
    }

    fn end_event(&mut self) {
        self.last_id.clone_from(&self.id);
        let kind = Some(take(&mut self.kind)).filter(|kind| !kind.is_empty());
        if let Some(data) = self.data.take() {
            self.ready.push_back(Event {
                kind: kind.unwrap_or_else(|| "message".to_owned()),
                data,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(stream: &[u8], piece: usize) -> Parser {
        let mut parser = Parser::default();
        stream.chunks(piece).for_each(|chunk| parser.feed(chunk));
        parser
    }

    #[test]
    fn comments_and_an_unfinished_event_give_nothing() {
        let parser = parse(
            "\u{feff}id: 7\nretry: 250\n: hello\n\nid: 8\ndata: cut off".as_bytes(),
            64,
        );
        assert!(parser.ready.is_empty());
        assert_eq!(
            (parser.last_id.as_str(), parser.retry),
            ("7", Some(Duration::from_millis(250)))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn events_survive_any_line_ending_and_any_chunking(
            events in prop::collection::vec(prop::collection::vec("[^\r\n]{0,12}", 1..4), 0..5),
            ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            piece in 1usize..40,
        ) {
            let frame = |lines: &Vec<String>| lines.iter().map(|line| format!("data: {line}{ending}")).collect::<String>() + ending;
            let stream: String = events.iter().map(frame).collect();
            let parsed: Vec<_> = parse(stream.as_bytes(), piece).ready.into_iter().map(|event| event.data).collect();
            prop_assert_eq!(parsed, events.iter().map(|lines| lines.join("\n")).collect::<Vec<_>>());
        }
    }
}
