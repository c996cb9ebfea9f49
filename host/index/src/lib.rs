//! Which tool wins each name, and which tools fit a request. It reads the listings that `toolbay-registry` stores.

mod index;
mod place;
mod search;

pub use index::{IndexedTool, MANY_TOOLS, ToolIndex, ToolIndexes};
pub use place::{Place, VIEW_POINTERS};
pub use search::{EmbeddingSettings, Embeddings, Match, SearchMethod, ToolSearch, plain_prose};
