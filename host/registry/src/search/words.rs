//! Scores by words, with BM25 over the parts of each tool's profile. The index lives in memory, so it is the same on any store.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexSet;
use toolbay_model::{Digest, ListedTool, Slug};

use super::profile::Profile;
use super::stems::Stems;

const MAX_REQUEST_WORDS: usize = 32;
const SYNONYM_WEIGHT: f32 = 0.7;
/// Of a longer word that the request's last one begins, as that may still be being typed.
const COMPLETION_WEIGHT: f32 = 0.3;
const MIN_BYTES_TO_COMPLETE: usize = 2;
/// BM25's `k1` and `b`.
const SATURATION: f32 = 2.0;
const LENGTH_MATTERS: f32 = 0.6;
/// Below 1, as the rarest word of a request is often a detail, such as somebody's name.
const RARITY_MATTERS: f32 = 0.75;
/// Of two tools that fit, the one with the shorter name is the more general.
const NAME_LENGTH_MATTERS: f32 = 0.3;
const LEANING_TO_A_NAMED_INSTALL: f32 = 1.5;
const LEANING_OF_A_QUESTION: f32 = 1.4;
const QUESTION_STARTS: &str =
    "are did does find get has have how is list look read see show view what when where which who";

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
        weight: 0.6,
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

/// By stem. Each line of the file has words that people and tools use for one thing.
static SYNONYMS: LazyLock<HashMap<String, IndexSet<String>>> = LazyLock::new(|| {
    let mut synonyms = HashMap::<_, IndexSet<_>>::new();
    let mut words = Stems::new();
    for line in include_str!("synonyms.txt").lines() {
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

pub(crate) struct WordIndex {
    stems: IndexSet<String>,
    /// For each stem, the tools that have it.
    postings: Vec<Vec<Posting>>,
    /// The stems of each install's name.
    installs: IndexSet<String>,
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
            installs: IndexSet::new(),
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
            index.tools.push(Traits {
                install: index
                    .installs
                    .insert_full(stemmer.of(install.as_str(), MAX_REQUEST_WORDS))
                    .0,
                only_reads: profile.only_reads,
                generality: (name.len().max(1) as f32).powf(-NAME_LENGTH_MATTERS),
                text: Digest::of(profile.text_to_embed()),
            });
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

    /// By position. Zero for a tool that has no word of the request, and no synonym of one.
    pub(super) fn scores(&self, request: &str) -> Vec<f32> {
        let stems = Stems::new().of(request, MAX_REQUEST_WORDS);
        let stems: IndexSet<_> = stems.split_whitespace().collect();
        let mut totals = vec![0.0; self.tools.len()];
        let mut best = totals.clone();
        let last = stems.last().copied();
        for stem in stems.into_iter().take(MAX_REQUEST_WORDS) {
            // A word counts once for each tool, in whichever form fits that tool best.
            let synonyms = SYNONYMS
                .get(stem)
                .into_iter()
                .flatten()
                .map(|synonym| (synonym.as_str(), SYNONYM_WEIGHT));
            let completions = last
                .filter(|last| *last == stem)
                .into_iter()
                .flat_map(|last| self.completions_of(last))
                .map(|whole| (whole, COMPLETION_WEIGHT));
            for (form, weight) in synonyms.chain(completions).chain([(stem, 1.0)]) {
                for (position, score) in self.scores_of(form) {
                    best[position] = f32::max(best[position], weight * score);
                }
            }
            for (total, score) in totals.iter_mut().zip(&mut best) {
                *total += std::mem::take(score);
            }
        }
        totals
            .iter()
            .zip(&self.tools)
            .map(|(total, tool)| total * tool.generality)
            .collect()
    }

    /// A word that is typed past its stem, as `creati` is past `creat`, has not been stemmed to it yet.
    fn completions_of(&self, start: &str) -> impl Iterator<Item = &str> {
        const MAX_ENDING_BYTES: usize = 3;
        let is_past = move |stem: &str| {
            stem.len() > MAX_ENDING_BYTES
                && start
                    .strip_prefix(stem)
                    .is_some_and(|ending| ending.len() <= MAX_ENDING_BYTES)
        };
        self.stems.iter().map(String::as_str).filter(move |stem| {
            start.len() >= MIN_BYTES_TO_COMPLETE && (stem.starts_with(start) || is_past(stem))
        })
    }

    /// For each tool that has it. A rare word counts for more.
    fn scores_of(&self, stem: &str) -> impl Iterator<Item = (usize, f32)> {
        let postings = self
            .stems
            .get_index_of(stem)
            .map_or(&[][..], |number| &self.postings[number]);
        let having = postings.len() as f32;
        let rarity = (1.0 + (self.tools.len() as f32 - having + 0.5) / (having + 0.5))
            .ln()
            .powf(RARITY_MATTERS);
        postings.iter().map(move |Posting { tool, count }| {
            (*tool as usize, rarity * count / (count + SATURATION))
        })
    }

    /// A factor for each tool. A request leans to an install that it names, and a question to tools that only read.
    pub(super) fn leanings(&self, request: &str) -> Vec<f32> {
        let stems = Stems::new().of(request, MAX_REQUEST_WORDS);
        let has = |stem: &str| stems.split_whitespace().any(|own| own == stem);
        let is_named: Vec<_> = self
            .installs
            .iter()
            .map(|name| !name.is_empty() && name.split_whitespace().all(has))
            .collect();
        let first_word = request
            .split(|character: char| !character.is_alphabetic())
            .next()
            .unwrap_or_default();
        let is_a_question = QUESTION_STARTS
            .split(' ')
            .any(|start| start.eq_ignore_ascii_case(first_word));
        let factor = |applies: bool, leaning: f32| if applies { leaning } else { 1.0 };
        self.tools
            .iter()
            .map(|tool| {
                factor(is_named[tool.install], LEANING_TO_A_NAMED_INSTALL)
                    * factor(is_a_question && tool.only_reads, LEANING_OF_A_QUESTION)
            })
            .collect()
    }

    /// The digest of each tool's text to embed, by position.
    pub(super) fn texts(&self) -> impl Iterator<Item = Digest> {
        self.tools.iter().map(|tool| tool.text)
    }
}
