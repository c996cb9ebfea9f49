//! Ranks an org's tools against a request: by its words and, where the host has an embeddings endpoint, by its meaning.

mod endpoint;
mod meaning;
mod profile;
mod question;
mod stems;
mod thesaurus;
mod vector;
mod vector_maker;
mod words;

use std::sync::Arc;

use toolbay_egress::Egress;
use toolbay_ledger::Replica;
use toolbay_limits::{Caches, Jobs, SlotPool, Tasks, briefly, keep, off_thread};
use toolbay_model::{Result, boxed};
use toolbay_store::InstallStore;

use self::endpoint::EmbeddingEndpoint;
pub use self::endpoint::EmbeddingSettings;
use self::meaning::{Comparison, Meanings};
pub use self::profile::plain_prose;
use self::vector_maker::VectorMaker;
pub(crate) use self::words::WordIndex;
use crate::{MANY_TOOLS, ToolIndex};

/// What the best match by words adds, where the best by meaning has 1.
const WEIGHT_OF_WORDS: f32 = 0.7;
/// A vector already reflects a little of what a request leans to.
const LEANING_IN_MEANING: f32 = 0.3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SearchMethod {
    /// The host has no embeddings endpoint.
    Words,
    WordsAndMeaning,
    /// Some tools have no vector yet, and are ranked by their words.
    WordsAndSomeMeaning,
    /// Meaning could not be used this time, for that reason.
    WordsInstead(&'static str),
}

impl SearchMethod {
    /// What to tell somebody whose search was less than it should have been.
    pub fn notice(self) -> Option<String> {
        match self {
            Self::Words | Self::WordsAndMeaning => None,
            Self::WordsAndSomeMeaning => Some(
                "Some tools are not embedded yet, so those were searched by words only.".to_owned(),
            ),
            Self::WordsInstead(reason) => {
                Some(format!("This search was by words only, as {reason}."))
            }
        }
    }
}

pub struct Ranking {
    /// Best first.
    pub matches: Vec<Match>,
    pub method: SearchMethod,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Match {
    /// In the index.
    pub position: usize,
    /// Any other was found by its meaning alone.
    pub has_a_word: bool,
}

/// What a search by meaning needs.
pub struct Embeddings {
    pub settings: EmbeddingSettings,
    pub egress: Arc<Egress>,
    pub store: InstallStore,
    pub replica: Arc<Replica>,
    pub jobs: Arc<Jobs>,
    pub slots: Arc<SlotPool>,
}

pub struct ToolSearch {
    meanings: Option<Meanings>,
}

impl ToolSearch {
    /// With `embeddings`, it also starts to make the tools' vectors.
    pub fn start(embeddings: Option<Embeddings>, caches: &Caches, tasks: &Tasks) -> Arc<Self> {
        let meanings = embeddings.map(|embeddings| {
            let endpoint = EmbeddingEndpoint::new(embeddings.settings, embeddings.egress);
            VectorMaker::start(
                Arc::clone(&endpoint),
                embeddings.store.clone(),
                embeddings.replica,
                embeddings.jobs,
                tasks,
            );
            Meanings::new(endpoint, embeddings.store, embeddings.slots, caches)
        });
        Arc::new(Self { meanings })
    }

    #[boxed]
    pub async fn rank(&self, index: &Arc<ToolIndex>, request: &str) -> Result<Ranking> {
        let words = word_index_of(index).await?;
        let (comparison, method) = match &self.meanings {
            Some(meanings) => meanings.compare(index, &words, request).await?,
            None => (None, SearchMethod::Words),
        };
        let is_slow = index.tools().len() > MANY_TOOLS
            || comparison.as_ref().is_some_and(Comparison::is_slow);
        let request = request.to_owned();
        let rank = move || rank(&words, comparison.as_ref(), &request);
        let matches = if is_slow {
            off_thread(rank).await?
        } else {
            rank()
        };
        Ok(Ranking { matches, method })
    }
}

async fn word_index_of(index: &Arc<ToolIndex>) -> Result<Arc<WordIndex>> {
    let build = async {
        keep(index.bytes / 2).await?;
        let index = Arc::clone(index);
        off_thread(move || {
            WordIndex::new(
                index
                    .tools()
                    .iter()
                    .map(|indexed| (&indexed.tool, &indexed.install.name)),
            )
        })
        .await
        .map(Arc::new)
    };
    index
        .words
        .get_or_try_init(|| briefly(build))
        .await
        .cloned()
}

fn rank(words: &WordIndex, comparison: Option<&Comparison>, request: &str) -> Vec<Match> {
    let leanings = words.leanings(request);
    let mut by_words = words.scores(request);
    for (score, leaning) in by_words.iter_mut().zip(&leanings) {
        *score *= leaning;
    }
    let totals = match comparison {
        Some(comparison) => fused(&by_words, &comparison.similarities(), &leanings),
        None => by_words.clone(),
    };
    let mut positions: Vec<_> = (0..totals.len())
        .filter(|position| totals[*position] > 0.0)
        .collect();
    positions.sort_by(|left, right| f32::total_cmp(&totals[*right], &totals[*left]));
    positions
        .into_iter()
        .map(|position| Match {
            position,
            has_a_word: by_words[position] > 0.0,
        })
        .collect()
}

/// Each kind of score is taken as a share of its best. A tool that has no vector counts its words twice.
fn fused(by_words: &[f32], similarities: &[Option<f32>], leanings: &[f32]) -> Vec<f32> {
    let best_by_words = by_words.iter().copied().fold(f32::EPSILON, f32::max);
    let nearest = similarities
        .iter()
        .flatten()
        .copied()
        .fold(f32::EPSILON, f32::max);
    let total = |position: usize| {
        let words = by_words[position] / best_by_words;
        let leaning = leanings[position].powf(LEANING_IN_MEANING);
        let meaning = similarities[position]
            .map_or(words, |similarity| leaning * similarity.max(0.0) / nearest);
        meaning + WEIGHT_OF_WORDS * words
    };
    (0..by_words.len()).map(total).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Value, json};
    use toolbay_model::{Definition, Digest, InstallId, ListedTool, Slug, ToolName};

    use super::*;

    /// Each is a name, and the rest of its definition.
    fn ranked(tools: &[(&str, Value)], request: &str) -> Vec<usize> {
        let raw = |value: &Value| serde_json::value::to_raw_value(value).unwrap();
        let listed = tools.iter().map(|(name, members)| {
            let tool = ListedTool {
                install: InstallId::random(),
                name: ToolName::parse(name).unwrap(),
                definition: Definition {
                    input_schema: members.get("inputSchema").map(raw),
                    members: raw(members),
                },
                dispatchable: true,
                kind: Default::default(),
                fingerprint: Digest::of(""),
                price: None,
                keywords: members["keywords"].as_str().unwrap_or_default().to_owned(),
            };
            (tool, Slug::parse(name.split('_').next().unwrap()).unwrap())
        });
        let listed: Vec<_> = listed.collect();
        let words = WordIndex::new(listed.iter().map(|(tool, install)| (tool, install)));
        rank(&words, None, request)
            .iter()
            .map(|found| found.position)
            .collect()
    }

    fn described(text: &str) -> Value {
        json!({ "description": text })
    }

    #[test]
    fn the_stems_of_a_name_outweigh_a_description() {
        let tools = [
            ("mail_send", described("Mentions invoices once")),
            ("books_createInvoice", described("Makes a bill")),
            ("other", described("Nothing")),
        ];
        assert_eq!(ranked(&tools, "the INVOICES"), [1, 0]);
        assert_eq!(ranked(&tools, "creating"), [1]);
        assert!(ranked(&tools, "the of ( \"").is_empty());
        assert!(ranked(&[], "invoice").is_empty());
    }

    #[test]
    fn the_last_word_is_found_while_it_is_being_typed() {
        let tools = ["x_echoes", "x_ech", "x_creation", "x_other"].map(|name| (name, json!({})));
        assert_eq!(ranked(&tools, "ech"), [1, 0]);
        for end in 2..="creation".len() {
            assert_eq!(ranked(&tools, &"creation"[..end]), [2], "{end}");
        }
        assert_eq!(ranked(&tools, "crea other"), [3]);
    }

    #[test]
    fn a_synonym_is_found_below_the_word_itself() {
        let tools = ["x_directory", "x_folder", "x_drawer"].map(|name| (name, json!({})));
        assert_eq!(ranked(&tools, "folders"), [1, 0]);
    }

    #[test]
    fn an_expression_is_found_by_what_it_stands_for() {
        let tools = ["x_list_parcel", "x_delete_parcel"].map(|name| (name, json!({})));
        assert_eq!(ranked(&tools, "get rid of the parcel"), [1, 0]);
        assert_eq!(ranked(&tools, "rid the parcel"), [0, 1]);
    }

    #[test]
    fn a_rare_synonym_does_not_pass_a_common_word() {
        let tools =
            ["x_directory", "x_folder", "x_folders", "x_Folder"].map(|name| (name, json!({})));
        assert_eq!(ranked(&tools, "folder"), [1, 2, 3, 0]);
    }

    #[test]
    fn a_request_leans_to_the_install_that_is_about_its_subject() {
        let tools = [
            ("x_frob", json!({})),
            ("x_other", json!({})),
            ("b_frob", json!({})),
            ("b_other", described("Zebras")),
        ];
        let mut found = ranked(&tools, "frob zebras");
        found.retain(|position| tools[*position].0.ends_with("frob"));
        assert_eq!(found, [2, 0]);
    }

    #[test]
    fn the_name_of_an_install_is_not_split_at_its_capitals() {
        let tools = ["zebrahub_frob", "x_hub"].map(|name| (name, json!({})));
        assert_eq!(ranked(&tools, "ZebraHub"), [0]);
        assert_eq!(ranked(&tools, "OtherHub"), [1]);
        let tools = ["git_frob", "github_frob"].map(|name| (name, json!({})));
        assert_eq!(ranked(&tools, "frob on GitHub"), [1, 0]);
    }

    #[test]
    fn words_are_found_where_no_space_divides_them() {
        let tools = [
            ("a1", described("Runs JavaScript")),
            ("a2", described("查询天气预报")),
        ];
        assert_eq!(ranked(&tools, "javascript"), [0]);
        assert_eq!(ranked(&tools, "天气"), [1]);
    }

    #[test]
    fn a_tool_is_found_by_all_that_it_says_of_itself() {
        let status = json!({ "anyOf": [{ "type": "array", "items": { "enum": ["overdue"] } }] });
        let schema = json!({ "properties": { "body": { "properties": { "warehouse": status } } } });
        let tools = [
            ("a_one", json!({ "inputSchema": schema })),
            ("a_two", json!({ "keywords": "get /v1/parcels" })),
        ];
        assert_eq!(ranked(&tools, "overdue"), [0]);
        assert_eq!(ranked(&tools, "warehouses"), [0]);
        assert_eq!(ranked(&tools, "parcel"), [1]);
    }

    #[test]
    fn markup_is_not_among_the_words() {
        let tools = [(
            "a_one",
            described(
                r#"<p>See <a href="https://x.example/billing">this</a> and [that](/pricing).</p>"#,
            ),
        )];
        assert!(ranked(&tools, "href billing pricing").is_empty());
    }

    #[test]
    fn a_question_leans_to_a_tool_that_only_reads() {
        let tools = [
            ("a_parcel1", json!({})),
            (
                "a_parcel2",
                json!({ "annotations": { "readOnlyHint": true } }),
            ),
        ]
        .map(|(name, mut members)| {
            members["description"] = "Parcels".into();
            (name, members)
        });
        assert_eq!(ranked(&tools, "parcels"), [0, 1]);
        assert_eq!(ranked(&tools, "which parcels"), [1, 0]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(23), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_tool_is_found_by_its_name_among_any_other_text(description in "\\PC{0,80}", request in "\\PC{0,20}") {
            let tools = [("a_zebra", described(&description)), ("b_other", described(&description))];
            let request = format!("zebra {request}");
            prop_assert!(ranked(&tools, &request).contains(&0));
        }
    }
}
