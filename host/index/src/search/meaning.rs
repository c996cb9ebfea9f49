//! Compares a request's vector with those of an org's tools.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolbay_limits::{Cache, Caches, KeyedLock, SlotPool, Weigh, briefly, keep, off_thread};
use toolbay_model::{Code, OrgId, Result, excerpt};
use toolbay_store::{InstallStore, ListingRevision};

use super::vector::Vector;
use super::{EmbeddingEndpoint, SearchMethod, WordIndex};
use crate::ToolIndex;

const TIMEOUT: Duration = Duration::from_secs(2);
/// After an endpoint has hung, searches do not wait for it again until this has passed.
const REST_AFTER_A_TIMEOUT: Duration = Duration::from_secs(5);
/// While vectors are being made, those that are ready are read this often.
const PART_KEPT_FOR: Duration = Duration::from_secs(5);
const MAX_REQUEST_CHARACTERS: usize = 500;
/// Comparing more than this would hold up an async thread.
const MANY_BYTES: usize = 1 << 20;
const IS_AWAY: &str = "the embeddings endpoint is not answering";

pub(crate) struct Meanings {
    endpoint: Arc<EmbeddingEndpoint>,
    store: InstallStore,
    slots: Arc<SlotPool>,
    of_tools: Cache<OrgId, ToolVectors>,
    readings: KeyedLock<OrgId>,
    /// So that the pages of one search agree.
    of_requests: Cache<(OrgId, String), Vector>,
    /// By org, as one org's search may be all that the endpoint is slow at.
    timed_out_at: Mutex<HashMap<OrgId, Instant>>,
}

struct ToolVectors {
    revision: ListingRevision,
    /// How many installs were waiting for theirs when these were read.
    unembedded: usize,
    read_at: Instant,
    by_position: Vec<Option<Vector>>,
    bytes: usize,
}

impl Weigh for ToolVectors {
    fn heap_bytes(&self) -> usize {
        self.bytes
    }
}

impl Weigh for Vector {
    fn heap_bytes(&self) -> usize {
        self.size()
    }
}

pub(super) struct Comparison {
    request: Arc<Vector>,
    tools: Arc<ToolVectors>,
}

impl Comparison {
    pub fn is_slow(&self) -> bool {
        self.tools.bytes > MANY_BYTES
    }

    /// By position.
    pub fn similarities(&self) -> Vec<Option<f32>> {
        self.tools
            .by_position
            .iter()
            .map(|tool| tool.as_ref()?.similarity(&self.request))
            .collect()
    }
}

impl Meanings {
    pub fn new(
        endpoint: Arc<EmbeddingEndpoint>,
        store: InstallStore,
        slots: Arc<SlotPool>,
        caches: &Caches,
    ) -> Self {
        Self {
            endpoint,
            store,
            slots,
            of_tools: caches.make("vectors of tools", 8),
            readings: KeyedLock::default(),
            of_requests: caches.make("vectors of searches", 512),
            timed_out_at: Mutex::default(),
        }
    }

    pub(super) async fn compare(
        &self,
        index: &ToolIndex,
        words: &Arc<WordIndex>,
        request: &str,
    ) -> Result<(Option<Comparison>, SearchMethod)> {
        let request = match self.vector_of_request(&index.org, request).await {
            Ok(vector) => vector,
            Err(reason) => return Ok((None, SearchMethod::WordsInstead(reason))),
        };
        let tools = self.vectors_of_tools(index, words).await?;
        let mut sizes = tools.by_position.iter().flatten().map(Vector::size);
        if sizes.any(|size| size != request.size()) {
            let reason = "the stored vectors are another model's: the operator must name the new one in --embedding-model";
            return Ok((None, SearchMethod::WordsInstead(reason)));
        }
        let method = if tools.by_position.iter().all(Option::is_some) {
            SearchMethod::WordsAndMeaning
        } else {
            SearchMethod::WordsAndSomeMeaning
        };
        Ok((Some(Comparison { request, tools }), method))
    }

    /// The error is the reason that the caller is given.
    async fn vector_of_request(
        &self,
        org: &OrgId,
        request: &str,
    ) -> Result<Arc<Vector>, &'static str> {
        let key = (org.clone(), excerpt(request, MAX_REQUEST_CHARACTERS));
        if let Some(vector) = self.of_requests.get(&key) {
            return Ok(vector);
        }
        if self
            .timed_out_at
            .lock()
            .get(org)
            .is_some_and(|at| at.elapsed() < REST_AFTER_A_TIMEOUT)
        {
            return Err(IS_AWAY);
        }
        let _slot = self
            .slots
            .take(org)
            .await
            .map_err(|_| "too many searches are waiting for the embeddings endpoint")?;
        match self.endpoint.embed(&[&key.1], TIMEOUT).await {
            Ok(mut vectors) => Ok(self.of_requests.insert(key, vectors.pop().ok_or(IS_AWAY)?)),
            Err(error) => {
                // The endpoint's words may quote the request, which is the caller's.
                tracing::warn!(
                    cause = error.code.as_str(),
                    "cannot embed a search, which goes on by words"
                );
                if error.code == Code::Timeout {
                    let mut times = self.timed_out_at.lock();
                    times.retain(|_, at| at.elapsed() < REST_AFTER_A_TIMEOUT);
                    times.insert(org.clone(), Instant::now());
                }
                Err(if error.code == Code::InvalidRequest {
                    "the embeddings endpoint refused its text"
                } else {
                    IS_AWAY
                })
            }
        }
    }

    async fn vectors_of_tools(
        &self,
        index: &ToolIndex,
        words: &Arc<WordIndex>,
    ) -> Result<Arc<ToolVectors>> {
        let org = &index.org;
        let cached = || {
            self.of_tools
                .get(org)
                .filter(|vectors| vectors.revision == index.revision)
        };
        if let Some(vectors) = cached().filter(|vectors| vectors.unembedded == 0) {
            return Ok(vectors);
        }
        let _claim = self.readings.lock(org).await;
        let unembedded = self
            .store
            .count_unembedded_for(org, self.endpoint.identity)
            .await?;
        if let Some(vectors) = cached().filter(|vectors| {
            vectors.unembedded == unembedded
                && (unembedded == 0 || vectors.read_at.elapsed() < PART_KEPT_FOR)
        }) {
            return Ok(vectors);
        }
        let by_position = briefly(self.read(org, Arc::clone(words))).await?;
        let bytes = by_position
            .iter()
            .map(|vector| size_of_val(vector) + vector.as_ref().map_or(0, Vector::size))
            .sum();
        keep(bytes).await?;
        Ok(self.of_tools.insert(
            org.clone(),
            ToolVectors {
                revision: index.revision,
                unembedded,
                read_at: Instant::now(),
                by_position,
                bytes,
            },
        ))
    }

    async fn read(&self, org: &OrgId, words: Arc<WordIndex>) -> Result<Vec<Option<Vector>>> {
        let stored = self.store.vectors_offered_to(org).await?;
        let endpoint = Arc::clone(&self.endpoint);
        off_thread(move || {
            let by_key: HashMap<_, _> = stored.into_iter().collect();
            words
                .texts()
                .map(|text| {
                    by_key
                        .get(&endpoint.key_of(text))
                        .map(|bytes| Vector::of_bytes(bytes))
                })
                .collect()
        })
        .await
    }
}
