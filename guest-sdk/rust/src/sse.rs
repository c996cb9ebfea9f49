//! Server-sent events, as the HTML standard defines them.

use std::collections::VecDeque;
use std::mem::take;
use std::time::Duration;

use crate::http::{Charset, Response};
use crate::{Pending, Result};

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
            parser: Parser {
                charset: response.charset(),
                ..Parser::default()
            },
            response,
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

    /// Reads one more piece of the reply, unless an event is ready. Gives whether [`Self::next_event`] can now answer at once.
    pub fn read_on(&mut self) -> Result<bool> {
        if self.parser.ready.is_empty() {
            match self.response.chunk()? {
                Some(chunk) => self.parser.feed(&chunk),
                None => return Ok(true),
            }
        }
        Ok(!self.parser.ready.is_empty())
    }

    /// The `Last-Event-ID` with which to resume.
    pub fn last_id(&self) -> Option<&str> {
        match self.parser.last_id.as_str() {
            "" => None,
            id => Some(id),
        }
    }

    /// How long the server asked us to wait before resuming.
    pub fn retry(&self) -> Option<Duration> {
        self.parser.retry
    }
}

impl Pending for Events {
    fn operation(&self) -> Option<u32> {
        self.response
            .operation()
            .filter(|_| self.parser.ready.is_empty())
    }
}

#[derive(Debug, Default)]
struct Parser {
    charset: Charset,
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
            let after_carriage_return = take(&mut self.after_carriage_return);
            if after_carriage_return && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let Some(end) = bytes.iter().position(|byte| matches!(byte, b'\r' | b'\n')) else {
                self.line.extend_from_slice(bytes);
                return;
            };
            self.line.extend_from_slice(&bytes[..end]);
            self.after_carriage_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        let bytes = take(&mut self.line);
        let text = self.charset.decode_lossy(&bytes);
        let line = if self.past_first_line {
            &text
        } else {
            text.trim_start_matches('\u{feff}')
        };
        self.past_first_line = true;
        if line.is_empty() {
            self.end_event();
            return;
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "data" => match &mut self.data {
                Some(data) => data.extend(["\n", value]),
                None => self.data = Some(value.to_owned()),
            },
            "event" => value.clone_into(&mut self.kind),
            "id" if !value.contains('\0') => value.clone_into(&mut self.id),
            "retry" => {
                if let Ok(milliseconds) = value.parse() {
                    self.retry = Some(Duration::from_millis(milliseconds));
                }
            }
            _ => {}
        }
    }

    fn end_event(&mut self) {
        self.last_id.clone_from(&self.id);
        let mut kind = take(&mut self.kind);
        let Some(data) = self.data.take() else {
            return;
        };
        if kind.is_empty() {
            kind = "message".to_owned();
        }
        self.ready.push_back(Event { kind, data });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(stream: &str, chunk_bytes: usize) -> Parser {
        let mut parser = Parser::default();
        for chunk in stream.as_bytes().chunks(chunk_bytes) {
            parser.feed(chunk);
        }
        parser
    }

    #[test]
    fn a_comment_is_no_event() {
        assert!(parse(": hello\n\n", 64).ready.is_empty());
    }

    #[test]
    fn an_unfinished_event_changes_nothing() {
        let parser = parse("id: 7\n\nid: 8\ndata: cut off", 64);
        assert!(parser.ready.is_empty());
        assert_eq!(parser.last_id, "7");
    }

    #[test]
    fn a_byte_order_mark_is_skipped() {
        assert_eq!(parse("\u{feff}id: 7\n\n", 64).last_id, "7");
    }

    #[test]
    fn the_delay_before_resuming_is_kept() {
        let parser = parse("retry: 250\n\n", 64);
        assert_eq!(parser.retry, Some(Duration::from_millis(250)));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn events_survive_any_line_ending_in_any_chunks(
            events in prop::collection::vec(prop::collection::vec("[^\r\n]{0,12}", 1..4), 0..5),
            ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            chunk_bytes in 1usize..40,
        ) {
            let mut stream = String::new();
            for lines in &events {
                for line in lines {
                    stream += &format!("data: {line}{ending}");
                }
                stream += ending;
            }
            let parser = parse(&stream, chunk_bytes);
            let parsed: Vec<_> = parser.ready.into_iter().map(|event| event.data).collect();
            let expected: Vec<_> = events.iter().map(|lines| lines.join("\n")).collect();
            prop_assert_eq!(parsed, expected);
        }
    }
}
