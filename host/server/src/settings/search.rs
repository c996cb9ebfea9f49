//! Where search by meaning gets its vectors.

use anyhow::{Context, Result, ensure};
use clap::Args;
use toolbay_auth::Llm;
use toolbay_index::EmbeddingSettings;

use super::values::{given, given_secret};

#[derive(Args)]
#[command(next_help_heading = "Search by meaning")]
pub struct SearchSettings {
    /// An OpenAI-compatible embeddings endpoint, ending in /v1. It is sent tools' descriptions and callers' searches
    #[arg(long, env = "TOOLBAY_EMBEDDING_URL", value_name = "URL")]
    embedding_url: Option<String>,

    /// The model to ask for there. With another name, every vector is made again
    #[arg(long, env = "TOOLBAY_EMBEDDING_MODEL", value_name = "NAME")]
    embedding_model: Option<String>,

    /// Its key
    #[arg(
        long,
        env = "TOOLBAY_EMBEDDING_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    embedding_key: Option<String>,
}

impl SearchSettings {
    pub fn embeddings(&self) -> Result<Option<EmbeddingSettings>> {
        let name = given(&self.embedding_model).map(str::to_owned);
        let key = given_secret(&self.embedding_key);
        let Some(url) = given(&self.embedding_url) else {
            ensure!(
                name.is_none() && key.is_none(),
                "--embedding-model and --embedding-key need --embedding-url"
            );
            return Ok(None);
        };
        let model = Llm::new(url, name, None, key).context("--embedding-url is not usable")?;
        ensure!(
            !model.url.ends_with("/embeddings"),
            "--embedding-url must end in /v1: leave `/embeddings` out"
        );
        Ok(Some(EmbeddingSettings(model)))
    }
}
