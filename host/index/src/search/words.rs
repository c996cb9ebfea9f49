//! The index of the words in each part of each tool's profile. It lives in memory, so it is the same on any store.

mod scores;

use indexmap::{IndexMap, IndexSet};
use toolbay_model::{Digest, ListedTool, Slug};

use super::profile::Profile;
use super::stems::Stems;
use super::thesaurus::MAX_REQUEST_WORDS;

/// BM25's `b`.
const LENGTH_MATTERS: f32 = 0.6;
/// Of two tools that fit, the one with the shorter name is the more general.
const NAME_LENGTH_MATTERS: f32 = 0.3;

struct Part {
    weight: f32,
    max_words: usize,
    /// A word that is there twice says no more than once.
    is_a_set: bool,
    text: fn(&Profile) -> String,
}

const PARTS: [Part; 7] = [
    Part {
        weight: 3.0,
        max_words: 32,
        is_a_set: true,
        text: |profile| profile.name.clone(),
    },
    Part {
        weight: 1.5,
        max_words: 200,
        is_a_set: false,
        text: |profile| profile.lead.clone(),
    },
    Part {
        weight: 0.7,
        max_words: 200,
        is_a_set: false,
        text: |profile| profile.rest.clone(),
    },
    Part {
        weight: 1.0,
        max_words: 120,
        is_a_set: true,
        text: |profile| profile.keywords.clone(),
    },
    Part {
        weight: 1.0,
        max_words: 150,
        is_a_set: true,
        text: |profile| joined(&profile.parameters),
    },
    Part {
        weight: 0.2,
        max_words: 200,
        is_a_set: false,
        text: |profile| profile.about_parameters.clone(),
    },
    Part {
        weight: 1.0,
        max_words: 150,
        is_a_set: true,
        text: |profile| joined(&profile.values),
    },
];

fn joined(texts: &IndexSet<String>) -> String {
    texts.iter().flat_map(|text| [text, " "]).collect()
}

pub(crate) struct WordIndex {
    stems: IndexSet<String>,
    /// For each stem, the tools that have it.
    postings: Vec<Vec<Posting>>,
    /// The stems of each install's name, with the number of its tools.
    installs: IndexMap<String, f32>,
    tools: Vec<Traits>,
}

struct Posting {
    tool: u32,
    count: f32,
}

struct Traits {
    install: usize,
    only_reads: bool,
    generality: f32,
    /// Of its text to embed.
    text: Digest,
}

impl WordIndex {
    pub fn new<'a>(tools: impl Iterator<Item = (&'a ListedTool, &'a Slug)>) -> Self {
        let mut stemmer = Stems::new();
        let mut index = Self {
            stems: IndexSet::new(),
            postings: Vec::new(),
            installs: IndexMap::new(),
            tools: Vec::new(),
        };
        let mut documents = Vec::new();
        for (tool, install) in tools {
            let profile = Profile::of(tool);
            let document = PARTS.each_ref().map(|part| {
                index.number(
                    &stemmer.of(&(part.text)(&profile), part.max_words),
                    part.is_a_set,
                )
            });
            let [name, ..] = &document;
            let install = index
                .installs
                .entry(stemmer.of(install.as_str(), MAX_REQUEST_WORDS));
            index.tools.push(Traits {
                install: install.index(),
                only_reads: profile.only_reads,
                generality: (name.len().max(1) as f32).powf(-NAME_LENGTH_MATTERS),
                text: Digest::of(profile.text_to_embed()),
            });
            *install.or_default() += 1.0;
            documents.push(document);
        }
        index.post(&documents);
        index
    }

    fn number(&mut self, stems: &str, is_a_set: bool) -> Vec<u32> {
        let number_of = |stem: &str| {
            self.stems
                .get_index_of(stem)
                .unwrap_or_else(|| self.stems.insert_full(stem.to_owned()).0) as u32
        };
        let mut numbers: Vec<_> = stems.split_whitespace().map(number_of).collect();
        if is_a_set {
            numbers.sort_unstable();
            numbers.dedup();
        }
        numbers
    }

    /// A word counts for less in a part that is longer than such parts usually are.
    fn post(&mut self, documents: &[[Vec<u32>; PARTS.len()]]) {
        let usual_lengths: [f32; PARTS.len()] = std::array::from_fn(|part| {
            let lengths = documents
                .iter()
                .map(|document| document[part].len())
                .filter(|length| *length > 0);
            lengths.clone().sum::<usize>() as f32 / lengths.count().max(1) as f32
        });
        self.postings.resize_with(self.stems.len(), Vec::new);
        for (tool, document) in (0..).zip(documents) {
            for ((part, stems), usual_length) in PARTS.iter().zip(document).zip(usual_lengths) {
                let count = part.weight
                    / (1.0 - LENGTH_MATTERS + LENGTH_MATTERS * stems.len() as f32 / usual_length);
                for stem in stems {
                    let postings = &mut self.postings[*stem as usize];
                    match postings.last_mut().filter(|last| last.tool == tool) {
                        Some(last) => last.count += count,
                        None => postings.push(Posting { tool, count }),
                    }
                }
            }
        }
        self.postings.iter_mut().for_each(Vec::shrink_to_fit);
    }

    /// The digest of each tool's text to embed, by position.
    pub(super) fn texts(&self) -> impl Iterator<Item = Digest> {
        self.tools.iter().map(|tool| tool.text)
    }
}
