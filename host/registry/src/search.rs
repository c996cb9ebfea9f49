//! Ranks tools against a request in plain words, by BM25. The index lives in memory beside the
//! list, so it works the same on any store.

use std::collections::HashMap;
use std::sync::LazyLock;

use bm25::{Embedder, EmbedderBuilder, Embedding, Tokenizer};
use heck::ToSnakeCase;
use indexmap::{IndexMap, IndexSet};
use rust_stemmers::{Algorithm, Stemmer};
use serde::Deserialize;
use serde_json::Value;
use toolbay_model::ListedTool;

/// A word counts this many times when it is in the name or the title.
const NAME_WEIGHT: usize = 3;
const SYNONYM_WEIGHT: f32 = 0.6;
const MAX_DESCRIPTION_WORDS: usize = 200;
const MAX_PARAMETER_WORDS: usize = 100;
/// Stemming is quadratic in a word's length.
const MAX_WORD_BYTES: usize = 64;
const MAX_QUERY_WORDS: usize = 32;
const STOP_WORDS: &str = "a about am an and any are as at be by can did do does for from how i if in into is it its me my of on or \
    our please so that the their them then these this those to us was we what when where which who will with would you your";

/// By stem. Each line of the file has words that people and tools use for one thing.
static SYNONYMS: LazyLock<HashMap<String, IndexSet<String>>> = LazyLock::new(|| {
    let mut synonyms = HashMap::<_, IndexSet<_>>::new();
    let mut words = Words::new();
    for line in include_str!("search/synonyms.txt").lines() {
        let stems = words.of(line, usize::MAX);
        for stem in stems.split_whitespace() {
            let others = stems.split_whitespace().filter(|other| *other != stem);
            synonyms
                .entry(stem.to_owned())
                .or_default()
                .extend(others.map(str::to_owned));
        }
    }
    synonyms
});

pub(crate) struct SearchIndex {
    embedder: Embedder<u32, Spaces>,
    /// For each word, the tools that have it. The crate's own scorer takes ten times the memory, and far longer.
    postings: HashMap<u32, Vec<Posting>>,
    tools: usize,
}

struct Posting {
    tool: u32,
    weight: f32,
}

/// Reads text that [`Words`] has already prepared.
#[derive(Default)]
struct Spaces;

impl Tokenizer for Spaces {
    fn tokenize(&self, text: &str) -> Vec<String> {
        text.split_whitespace().map(str::to_owned).collect()
    }
}

impl SearchIndex {
    pub fn new<'a>(tools: impl Iterator<Item = &'a ListedTool>) -> Self {
        let mut words = Words::new();
        let documents: Vec<String> = tools.map(|tool| document(tool, &mut words)).collect();
        let texts: Vec<&str> = documents.iter().map(String::as_str).collect();
        let embedder = EmbedderBuilder::with_tokenizer_and_fit_to_corpus(Spaces, &texts).build();
        let mut postings = HashMap::<_, Vec<_>>::new();
        for (tool, text) in (0..).zip(&texts) {
            for word in without_repeats(embedder.embed(text)).iter() {
                postings.entry(word.index).or_default().push(Posting {
                    tool,
                    weight: word.value,
                });
            }
        }
        postings.values_mut().for_each(Vec::shrink_to_fit);
        Self {
            embedder,
            postings,
            tools: texts.len(),
        }
    }

    /// The positions of the tools that have a word of the query or a synonym of one, best first.
    pub fn rank(&self, query: &str) -> Vec<usize> {
        let words = Words::new().of(query, MAX_QUERY_WORDS);
        let mut totals = vec![0.0; self.tools];
        for word in words
            .split_whitespace()
            .collect::<IndexSet<_>>()
            .into_iter()
            .take(MAX_QUERY_WORDS)
        {
            // A word counts once for each tool, in whichever form fits that tool best.
            let mut best = vec![0f32; self.tools];
            let synonyms = SYNONYMS
                .get(word)
                .into_iter()
                .flatten()
                .map(|synonym| (synonym.as_str(), SYNONYM_WEIGHT));
            for (form, weight) in synonyms.chain([(word, 1.0)]) {
                for (position, score) in self.scores(form) {
                    best[position] = best[position].max(weight * score);
                }
            }
            for (total, score) in totals.iter_mut().zip(best) {
                *total += score;
            }
        }
        let mut positions: Vec<_> = (0..self.tools)
            .filter(|position| totals[*position] > 0.0)
            .collect();
        positions.sort_by(|left, right| f32::total_cmp(&totals[*right], &totals[*left]));
        positions
    }

    /// Of one word, for each tool that has it. A rare word counts for more.
    fn scores(&self, word: &str) -> impl Iterator<Item = (usize, f32)> {
        let postings = self
            .embedder
            .embed(word)
            .first()
            .and_then(|word| self.postings.get(&word.index));
        let postings = postings.map_or(&[][..], Vec::as_slice);
        let having = postings.len() as f32;
        let rarity = (1.0 + (self.tools as f32 - having + 0.5) / (having + 0.5)).ln();
        postings
            .iter()
            .map(move |posting| (posting.tool as usize, rarity * posting.weight))
    }
}

/// Each entry already reflects how often its word occurs.
fn without_repeats(mut embedding: Embedding) -> Embedding {
    embedding.sort_by_key(|token| token.index);
    embedding.dedup_by_key(|token| token.index);
    embedding
}

fn document(tool: &ListedTool, words: &mut Words) -> String {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Prose {
        title: String,
        description: String,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Parameters {
        properties: IndexMap<String, Value>,
    }
    let prose: Prose = serde_json::from_str(tool.definition.members.get()).unwrap_or_default();
    let schema: Parameters =
        serde_json::from_str(tool.definition.input_schema_text().unwrap_or("{}"))
            .unwrap_or_default();
    let parameters = schema.properties.iter().flat_map(|(name, schema)| {
        [
            name,
            " ",
            schema["description"].as_str().unwrap_or_default(),
            " ",
        ]
    });
    let name = words.of(tool.name.as_str(), MAX_QUERY_WORDS);
    // A title mostly repeats the name, and only its other words say more.
    let title = words.of(&prose.title, MAX_QUERY_WORDS);
    let title: String = title
        .split_inclusive(' ')
        .filter(|word| !name.split_inclusive(' ').any(|known| known == *word))
        .collect();
    (name + &title).repeat(NAME_WEIGHT)
        + &words.of(&prose.description, MAX_DESCRIPTION_WORDS)
        + &words.of(&parameters.collect::<String>(), MAX_PARAMETER_WORDS)
}

/// Turns text into stems. It remembers them, as a thousand tools use the same few words.
struct Words {
    stemmer: Stemmer,
    known: HashMap<String, String>,
}

impl Words {
    fn new() -> Self {
        Self {
            stemmer: Stemmer::create(Algorithm::English),
            known: HashMap::new(),
        }
    }

    /// The stems of the first `limit` words, each followed by a space.
    fn of(&mut self, text: &str, limit: usize) -> String {
        // Chinese and Japanese put no space between words, so each character counts as one.
        let pieces = text
            .split(|character: char| !character.is_alphanumeric())
            .flat_map(|word| word.split_inclusive(is_unspaced));
        let mut stems = String::new();
        for word in pieces
            .filter(|word| (1..=MAX_WORD_BYTES).contains(&word.len()))
            .take(limit)
        {
            if !self.known.contains_key(word) {
                self.known.insert(word.to_owned(), self.stems(word));
            }
            stems += &self.known[word];
        }
        stems
    }

    /// `JavaScript` gives `java script javascript`, to be found however it is typed.
    fn stems(&self, word: &str) -> String {
        let parts = word.to_snake_case();
        let whole = parts.contains('_').then(|| word.to_lowercase());
        let kept = parts
            .split('_')
            .chain(whole.as_deref())
            .filter(|part| !STOP_WORDS.split(' ').any(|stop| stop == *part));
        kept.map(|part| self.stemmer.stem(part).into_owned() + " ")
            .collect()
    }
}

fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use toolbay_model::{Definition, Digest, InstallId, ToolName};

    use super::*;

    fn ranked(tools: &[(&str, &str)], query: &str) -> Vec<usize> {
        let tool = |(name, description): &(&str, &str)| ListedTool {
            install: InstallId::random(),
            name: ToolName::parse(name).unwrap(),
            definition: Definition {
                input_schema: None,
                members: serde_json::value::to_raw_value(&json!({ "description": description }))
                    .unwrap(),
            },
            dispatchable: true,
            fingerprint: Digest::of(""),
            price: None,
        };
        SearchIndex::new(tools.iter().map(tool).collect::<Vec<_>>().iter()).rank(query)
    }

    #[test]
    fn the_stems_of_a_name_outweigh_a_description() {
        let tools = [
            ("mail_send", "Mentions invoices once"),
            ("books_createInvoice", "Makes a bill"),
            ("other", "Nothing"),
        ];
        assert_eq!(ranked(&tools, "the INVOICES"), [1, 0]);
        assert_eq!(ranked(&tools, "creating"), [1]);
        assert!(ranked(&tools, "the of ( \"").is_empty());
        assert!(ranked(&[], "invoice").is_empty());
    }

    #[test]
    fn a_synonym_is_found_below_the_word_itself() {
        assert_eq!(
            ranked(
                &[("x_directory", ""), ("x_folder", ""), ("x_drawer", "")],
                "folders"
            ),
            [1, 0]
        );
    }

    #[test]
    fn words_are_found_where_no_space_divides_them() {
        let tools = [("a1", "Runs JavaScript"), ("a2", "查询天气预报")];
        assert_eq!(ranked(&tools, "javascript"), [0]);
        assert_eq!(ranked(&tools, "天气"), [1]);
    }
}
