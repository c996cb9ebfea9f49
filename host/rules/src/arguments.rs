//! A call's arguments as CEL's `args`. What an upstream might read otherwise than a rule does fails that rule.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use cel::Value;
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt,
};
use cel::common::value::Val;
use cel::objects::Opaque;
use serde_json::{Map, Number, Value as Json};
use toolbay_model::{Code, Error, Result, excerpt, json};

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
/// A float tells apart all numbers that have no more digits than this.
const EXACT_DIGITS: usize = 15;

/// Any condition that uses one fails.
#[derive(Debug, PartialEq, Eq)]
struct LongNumber;

impl Opaque for LongNumber {
    fn runtime_type_name(&self) -> &str {
        "a number with too many digits"
    }
}

/// A name that a condition looks up, in the arguments themselves or else in any object inside them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    is_top: bool,
    folded: String,
    pub name: String,
}

impl Key {
    pub fn new(is_top: bool, name: &str) -> Self {
        Self {
            is_top,
            folded: folded(name).into_owned(),
            name: name.to_owned(),
        }
    }
}

/// `text` is JSON that repeats no key. Also gives those of `keys` that it has in another letter case.
pub fn read<'a>(text: &str, mut keys: Vec<&'a Key>) -> Result<(Box<dyn Val>, BTreeSet<&'a Key>)> {
    let Ok(Json::Object(members)) = serde_json::from_str(text) else {
        return Err(Code::InvalidArguments.because(
            "the arguments have a number out of range, or half a character, and a rule reads them",
        ));
    };
    keys.sort_unstable();
    keys.dedup();
    let mut reader = Reader {
        tokens: json::values(text),
        keys,
        miscased: BTreeSet::new(),
    };
    Ok((reader.object(members, true)?, reader.miscased))
}

/// Go's JSON takes `ſ` for an `s`, too.
fn folded(key: &str) -> Cow<'_, str> {
    if key
        .bytes()
        .all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase())
    {
        return key.into();
    }
    key.to_uppercase().to_lowercase().into()
}

struct Reader<'a, Tokens> {
    /// The text of each string and number, in the order in which they are met.
    tokens: Tokens,
    /// Sorted, so the spellings of one key stand together.
    keys: Vec<&'a Key>,
    miscased: BTreeSet<&'a Key>,
}

impl<'t, Tokens: Iterator<Item = &'t str>> Reader<'_, Tokens> {
    fn value(&mut self, given: Json) -> Result<Box<dyn Val>> {
        Ok(match given {
            Json::Null => Box::new(CelNull),
            Json::Bool(flag) => Box::new(CelBool::from(flag)),
            Json::Number(parsed) => number(&parsed, self.tokens.next().unwrap_or_default())?,
            Json::String(text) => {
                self.tokens.next();
                Box::new(CelString::from(text))
            }
            Json::Array(items) => Box::new(CelList::from(
                items
                    .into_iter()
                    .map(|item| self.value(item))
                    .collect::<Result<Vec<_>>>()?,
            )),
            Json::Object(members) => self.object(members, false)?,
        })
    }

    fn object(&mut self, members: Map<String, Json>, is_top: bool) -> Result<Box<dyn Val>> {
        let mut object = HashMap::with_capacity(members.len());
        let mut places_met = Vec::new();
        for (name, value) in members {
            let folded = folded(&name);
            let place = self
                .keys
                .partition_point(|key| (key.is_top, key.folded.as_str()) < (is_top, &folded));
            let mut spellings = self.keys[place..]
                .iter()
                .take_while(|key| key.is_top == is_top && key.folded == folded)
                .peekable();
            if spellings.peek().is_some() {
                if places_met.contains(&place) {
                    return Err(Code::InvalidArguments.because(format!(
                        "the arguments have {:?} twice, in different letter case, and a rule reads it",
                        excerpt(&folded, 64)
                    )));
                }
                places_met.push(place);
                self.miscased
                    .extend(spellings.filter(|key| key.name != name));
            }
            object.insert(CelMapKey::from(name), self.value(value)?);
        }
        Ok(Box::new(CelMap::from(object)))
    }
}

/// `1e3` and `1000.0` are the integer 1000.
fn number(parsed: &Number, text: &str) -> Result<Box<dyn Val>> {
    if let Some(whole) = parsed.as_i64() {
        return Ok(Box::new(CelInt::from(whole)));
    }
    if let Some(whole) = parsed.as_u64() {
        return Ok(Box::new(CelUInt::from(whole)));
    }
    let float = parsed.as_f64().unwrap_or(f64::NAN);
    let digits = json::significant_digits(&format!("{float:e}"));
    let is_whole = float.fract() == 0.0;
    // Rounded onto a number that a rule may name, it would be on neither side of it.
    if digits != json::significant_digits(text) && (is_whole || digits.len() <= EXACT_DIGITS) {
        Value::Opaque(Arc::new(LongNumber))
            .try_into()
            .map_err(Error::internal)
    } else if is_whole && float.abs() <= MAX_SAFE_INTEGER {
        Ok(Box::new(CelInt::from(float as i64)))
    } else {
        Ok(Box::new(CelDouble::from(float)))
    }
}
