//! An embeddings endpoint that knows a few meanings.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::mock::{Mock, Seen};
use crate::{Api, eventually};

/// The words of a row mean the same.
const MEANINGS: [[&str; 2]; 3] = [
    ["refund", "reimburse"],
    ["weather", "umbrella"],
    ["parcel", "courier"],
];
/// As many as all-MiniLM-L6-v2 gives.
const USUAL_SIZE: usize = 384;

#[derive(Clone, Copy)]
pub enum Conduct {
    Answer {
        size: usize,
    },
    Fail,
    Hang,
    /// Answers 400 to a request that has this word.
    Refuse(&'static str),
}

pub struct Embeddings {
    pub url: String,
    pub mock: Mock,
    conduct: Arc<Mutex<Conduct>>,
}

fn vector_of(text: &str, size: usize) -> Vec<f32> {
    let mut vector = vec![0.0; size];
    for (place, words) in MEANINGS.iter().enumerate() {
        vector[place] = f32::from(words.iter().any(|word| text.contains(word)));
    }
    vector[MEANINGS.len() + text.len() % (size - MEANINGS.len())] = 0.2;
    vector
}

fn texts_of(request: &Seen) -> Vec<String> {
    serde_json::from_value(request.json()["input"].take()).unwrap()
}

impl Embeddings {
    pub const USUAL: Conduct = Conduct::Answer { size: USUAL_SIZE };

    pub fn start() -> Self {
        let conduct = Arc::new(Mutex::new(Self::USUAL));
        let shared = Arc::clone(&conduct);
        let mock = Mock::start(move |request: Seen| {
            let conduct = *shared.lock();
            async move {
                let size = match conduct {
                    Conduct::Answer { size } => size,
                    Conduct::Fail => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
                    Conduct::Hang => std::future::pending().await,
                    Conduct::Refuse(word) if request.body.contains(word) => {
                        return StatusCode::BAD_REQUEST.into_response();
                    }
                    Conduct::Refuse(_) => USUAL_SIZE,
                };
                let texts = texts_of(&request);
                let items = texts.iter().enumerate().rev().map(
                    |(index, text)| json!({ "index": index, "embedding": vector_of(text, size) }),
                );
                json!({ "data": items.collect::<Value>() })
                    .to_string()
                    .into_response()
            }
        });
        Self {
            url: format!("{}/v1", mock.url),
            mock,
            conduct,
        }
    }

    pub fn behave(&self, conduct: Conduct) {
        *self.conduct.lock() = conduct;
    }

    /// How many of the texts that it was sent have these words.
    pub fn times_sent(&self, words: &str) -> usize {
        self.mock
            .seen()
            .iter()
            .flat_map(texts_of)
            .filter(|text| text.contains(words))
            .count()
    }
}

impl Api {
    pub async fn search(&self, request: &str, limit: usize) -> Value {
        let query =
            serde_urlencoded::to_string([("q", request), ("limit", &limit.to_string())]).unwrap();
        self.get(&format!("/v1/tools?{query}")).await.expect(200)
    }

    pub async fn until_embedded(&self) {
        eventually("each tool has its vector", async || {
            let found = self.search("anything", 1).await;
            found["searchedBy"] == "meaning" && found["notice"].is_null()
        })
        .await;
    }
}
