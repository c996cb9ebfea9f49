//! The four kinds of value that cross the seam, and the model's types as those.

use std::sync::Arc;

use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer, value::Error as WordError};
use serde_json::value::RawValue;
use toolbay_model::approval::ApprovalState;
use toolbay_model::catalog::EntryStatus;
use toolbay_model::{
    Digest, InstallId, ItemKind, OrgId, Origin, Outcome, PaymentState, ProjectId, RecordId,
    RegistryHost, Role, SecretName, Slug, Status, ToolName, UserId,
};

use crate::{Result, StoreError};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

/// Columns are taken in the order in which they were selected.
#[derive(Debug)]
pub struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub fn new(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }

    /// Of the columns that are not taken yet.
    pub fn bytes(&self) -> usize {
        let content = |value: &Value| match value {
            Value::Text(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Null | Value::Integer(_) => 0,
        };
        self.0
            .as_slice()
            .iter()
            .map(|value| size_of::<Value>() + content(value))
            .sum()
    }

    pub fn into_values(self) -> Vec<Value> {
        self.0.collect()
    }

    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        let wrong =
            || StoreError::Corrupt(format!("a column is not a {}", std::any::type_name::<T>()));
        self.0.next().and_then(T::from_value).ok_or_else(wrong)
    }

    pub fn take_json<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.take().map(|Json(value)| value)
    }
}

pub trait Rows {
    fn read_all<T>(self, read: impl Fn(&mut Row) -> Result<T>) -> Result<Vec<T>>;
    fn read_first<T>(self, read: impl FnOnce(&mut Row) -> Result<T>) -> Result<Option<T>>;
}

impl Rows for Vec<Row> {
    fn read_all<T>(self, read: impl Fn(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        self.into_iter().map(|mut row| read(&mut row)).collect()
    }

    fn read_first<T>(self, read: impl FnOnce(&mut Row) -> Result<T>) -> Result<Option<T>> {
        self.into_iter()
            .next()
            .map(|mut row| read(&mut row))
            .transpose()
    }
}

pub trait ToValue {
    fn to_value(&self) -> Value;
}

pub trait FromValue: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

/// Stored as JSON text.
pub struct Json<T>(pub T);

impl<T: Serialize> ToValue for Json<T> {
    fn to_value(&self) -> Value {
        serde_json::to_string(&self.0).map_or(Value::Null, Value::Text)
    }
}

impl<T: DeserializeOwned> FromValue for Json<T> {
    fn from_value(value: Value) -> Option<Self> {
        serde_json::from_str(&String::from_value(value)?)
            .ok()
            .map(Json)
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> Value {
        (**self).to_value()
    }
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        if value == Value::Null {
            Some(None)
        } else {
            T::from_value(value).map(Some)
        }
    }
}

impl ToValue for str {
    fn to_value(&self) -> Value {
        Value::Text(self.to_owned())
    }
}

impl ToValue for [u8] {
    fn to_value(&self) -> Value {
        Value::Bytes(self.to_owned())
    }
}

macro_rules! stored_as {
    ($variant:ident: $($type:ty),* => $write:expr, $read:expr) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value {
                let write: fn(&Self) -> _ = $write;
                Value::$variant(write(self))
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value) -> Option<Self> {
                let Value::$variant(stored) = value else { return None };
                ($read)(stored)
            }
        }
    )*};
}

stored_as!(Bytes: Vec<u8> => Clone::clone, Some);
stored_as!(Integer: i64 => |number| *number, Some);
stored_as!(Integer: bool => |flag| i64::from(*flag), |number| Some(number != 0));
stored_as!(Integer: u16, u32 => |number| i64::from(*number), |number| Self::try_from(number).ok());
stored_as!(Integer: usize => |number| i64::try_from(*number).unwrap_or(i64::MAX), |number| Self::try_from(number).ok());
stored_as!(Integer: RecordId => |id| id.0, |number| Some(Self(number)));
stored_as!(Text: String => Clone::clone, Some);
stored_as!(Text: Arc<str> => |text| text.as_ref().to_owned(), |text: String| Some(text.into()));
stored_as!(Text: Box<RawValue> => |json| json.get().to_owned(), |text| RawValue::from_string(text).ok());
stored_as!(Text: Digest => ToString::to_string, |text: String| Self::parse(&text));
stored_as!(Text: InstallId, OrgId, Origin, ProjectId, RegistryHost, SecretName, Slug, ToolName, UserId =>
    |name| name.as_str().to_owned(), |text: String| Self::parse(&text).ok());
stored_as!(Text: ApprovalState, ItemKind, Outcome, PaymentState, Role, EntryStatus, Status => to_word, from_word);

fn to_word<T: Serialize>(variant: &T) -> String {
    serde_json::to_value(variant)
        .ok()
        .and_then(|word| serde_json::from_value(word).ok())
        .unwrap_or_default()
}

fn from_word<T: DeserializeOwned>(word: String) -> Option<T> {
    T::deserialize(IntoDeserializer::<WordError>::into_deserializer(word)).ok()
}
