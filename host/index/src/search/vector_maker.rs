//! Makes and stores a vector for each tool that lacks one, in the background. Orgs take turns at the endpoint.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use toolbay_ledger::Replica;
use toolbay_limits::{Jobs, Tasks, briefly, keep, off_thread};
use toolbay_model::{Code, Digest, Error, InstallId, ItemKind, ListedTool, OrgId, Result};
use toolbay_store::{InstallStore, Unembedded};

use super::EmbeddingEndpoint;
use super::profile::Profile;

const INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const TIMEOUT: Duration = Duration::from_mins(1);
/// The most that some servers take by default.
const TEXTS_A_REQUEST: usize = 32;
const REQUESTS_AT_ONCE: usize = 2;
const ORGS_AT_ONCE: usize = 64;

pub(crate) struct VectorMaker {
    endpoint: Arc<EmbeddingEndpoint>,
    store: InstallStore,
    replica: Arc<Replica>,
    jobs: Arc<Jobs>,
    tasks: Tasks,
    /// First come, first served, and an org waits with one request at a time.
    turns: Semaphore,
    orgs: Mutex<HashMap<OrgId, Progress>>,
}

#[derive(Default)]
struct Progress {
    is_working: bool,
    pause: Duration,
    paused_until: Option<tokio::time::Instant>,
}

impl VectorMaker {
    pub fn start(
        endpoint: Arc<EmbeddingEndpoint>,
        store: InstallStore,
        replica: Arc<Replica>,
        jobs: Arc<Jobs>,
        tasks: &Tasks,
    ) {
        let maker = Arc::new(Self {
            endpoint,
            store,
            replica,
            jobs,
            tasks: tasks.clone(),
            turns: Semaphore::new(REQUESTS_AT_ONCE),
            orgs: Mutex::default(),
        });
        tasks.repeat(INTERVAL, &maker, Self::start_what_is_due);
    }

    async fn start_what_is_due(self: Arc<Self>) -> Result<()> {
        let due = self
            .store
            .orgs_with_unembedded(self.endpoint.identity)
            .await?;
        let mut orgs = self.orgs.lock();
        orgs.retain(|org, progress| progress.is_working || due.contains(org));
        let mut room = ORGS_AT_ONCE - orgs.values().filter(|progress| progress.is_working).count();
        for org in due {
            let progress = orgs.entry(org.clone()).or_default();
            let is_paused = progress
                .paused_until
                .is_some_and(|until| until > tokio::time::Instant::now());
            if room > 0 && !progress.is_working && !is_paused {
                room -= 1;
                progress.is_working = true;
                let job = self.jobs.background_job(&org, TIMEOUT);
                self.tasks
                    .in_background(job.run(Arc::clone(&self).work_for(org)));
            }
        }
        Ok(())
    }

    async fn work_for(self: Arc<Self>, org: OrgId) -> Result<()> {
        let lease = format!("embedding of the tools of {org}");
        let outcome = self
            .replica
            .under_lease(&lease, self.embed_installs(&org))
            .await;
        let mut orgs = self.orgs.lock();
        let earlier = orgs.remove(&org).unwrap_or_default();
        if let Err(error) = outcome {
            tracing::warn!(%org, %error, "cannot embed some tools, which are found by their words until it can");
            let pause = (2 * earlier.pause).clamp(INTERVAL, LONGEST_PAUSE);
            orgs.insert(
                org,
                Progress {
                    is_working: false,
                    pause,
                    paused_until: Some(tokio::time::Instant::now() + pause),
                },
            );
        }
        Ok(())
    }

    /// A text that the endpoint refuses holds up no other install.
    async fn embed_installs(&self, org: &OrgId) -> Result<()> {
        let mut outcome = Ok(());
        for unembedded in self
            .store
            .unembedded_of(org, self.endpoint.identity)
            .await?
        {
            outcome = past_a_refusal(outcome, briefly(self.embed_install(&unembedded)).await)?;
        }
        outcome
    }

    async fn embed_install(&self, unembedded: &Unembedded) -> Result<()> {
        let install = &unembedded.install;
        let mut texts = briefly(self.texts_of(install)).await?;
        keep(texts.values().map(String::len).sum()).await?;
        let stored: HashSet<_> = self.store.vector_keys(install).await?.into_iter().collect();
        let stale: Vec<_> = stored
            .iter()
            .filter(|key| !texts.contains_key(key))
            .copied()
            .collect();
        self.store.delete_vectors(install, &stale).await?;
        texts.retain(|key, _| !stored.contains(key));
        let mut outcome = Ok(());
        for batch in Vec::from_iter(texts).chunks(TEXTS_A_REQUEST) {
            if past_a_refusal(Ok(()), self.embed_batch(install, batch).await)?.is_err() {
                for one in batch.chunks(1) {
                    outcome = past_a_refusal(outcome, self.embed_batch(install, one).await)?;
                }
            }
        }
        outcome?;
        Ok(self.store.mark_embedded(unembedded).await?)
    }

    /// By the key of each one's vector.
    async fn texts_of(&self, install: &InstallId) -> Result<HashMap<Digest, String>> {
        let tools = self.store.tools_of(install).await?;
        let endpoint = Arc::clone(&self.endpoint);
        let keyed_text = move |tool: &ListedTool| {
            let text = Profile::of(tool).text_to_embed();
            (endpoint.key_of(Digest::of(&text)), text)
        };
        off_thread(move || {
            tools
                .iter()
                .filter(|tool| tool.kind == ItemKind::Tool)
                .map(keyed_text)
                .collect()
        })
        .await
    }

    async fn embed_batch(&self, install: &InstallId, batch: &[(Digest, String)]) -> Result<()> {
        let texts: Vec<_> = batch.iter().map(|(_, text)| text.as_str()).collect();
        let turn = self.turns.acquire().await.map_err(Error::internal)?;
        let vectors = self.endpoint.embed(&texts, TIMEOUT).await?;
        drop(turn);
        let keyed = batch
            .iter()
            .zip(vectors)
            .map(|((key, _), vector)| (*key, vector.to_bytes()));
        Ok(self.store.save_vectors(install, keyed.collect()).await?)
    }
}

/// Keeps the refusal of some texts for later, and ends the work on any other failure.
fn past_a_refusal(so_far: Result<()>, latest: Result<()>) -> Result<Result<()>> {
    match latest {
        Ok(()) => Ok(so_far),
        Err(refusal) if refusal.code == Code::InvalidRequest => Ok(Err(refusal)),
        Err(failure) => Err(failure),
    }
}
