use std::fmt;

use serde::{Deserialize, Deserializer};
use zeroize::Zeroizing;

use crate::Digest;

/// Text that cannot be printed or serialised, and is wiped when dropped.
#[derive(Clone, PartialEq, Eq, schemars::JsonSchema)]
#[schemars(description = "Is written, and never read back", extend("writeOnly" = true))]
pub struct Secret(#[schemars(with = "String")] Zeroizing<String>);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// The time that this takes does not tell how much of a guess was right.
    pub fn is_same_as(&self, other: &Self) -> bool {
        Digest::of(self.expose()) == Digest::of(other.expose())
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(Zeroizing::new(text))
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // serde's own message would quote a value of the wrong type.
        String::deserialize(deserializer)
            .map(Self::from)
            .map_err(|_| serde::de::Error::custom("a secret must be a string"))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}
