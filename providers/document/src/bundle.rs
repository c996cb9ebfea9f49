//! Makes one document of an API description that is split over many files.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use url::Url;

/// Holds each other file under its number.
const FILES: &str = "x-toolbay-files";
pub const MAX_FILES: usize = 5000;

struct Bundler<F> {
    root_url: Url,
    read: F,
    /// `None` for a file that there is none of.
    numbers: BTreeMap<Url, Option<usize>>,
    /// Those that have been read, and whose own references have not been followed yet.
    waiting: Vec<(usize, Url, Value)>,
    found: usize,
}

/// `read` gives `None` for a file that is not to be had, and references to that one stay as they are.
/// Gives how many files were added.
pub fn bundle<E: From<TooManyFiles>>(
    root: &mut Value,
    url: &Url,
    read: impl FnMut(&Url) -> Result<Option<Value>, E>,
) -> Result<usize, E> {
    let mut bundler = Bundler {
        root_url: url.clone(),
        read,
        numbers: BTreeMap::new(),
        waiting: Vec::new(),
        found: 0,
    };
    bundler.rewrite(root, url, "")?;
    let mut files = Map::new();
    while let Some((number, url, mut file)) = bundler.waiting.pop() {
        bundler.rewrite(&mut file, &url, &prefix_of(number))?;
        files.insert(number.to_string(), file);
    }
    if let Some(members) = root.as_object_mut().filter(|_| !files.is_empty()) {
        members.insert(FILES.to_owned(), Value::Object(files));
    }
    Ok(bundler.found)
}

#[derive(Debug)]
pub struct TooManyFiles;

impl std::fmt::Display for TooManyFiles {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "the description refers to more than the limit of {MAX_FILES} files"
        )
    }
}

impl std::error::Error for TooManyFiles {}

fn prefix_of(number: usize) -> String {
    format!("/{FILES}/{number}")
}

impl<E: From<TooManyFiles>, F: FnMut(&Url) -> Result<Option<Value>, E>> Bundler<F> {
    /// `prefix` is the pointer to the file that `value` is in.
    fn rewrite(&mut self, value: &mut Value, base: &Url, prefix: &str) -> Result<(), E> {
        match value {
            Value::Array(items) => items
                .iter_mut()
                .try_for_each(|item| self.rewrite(item, base, prefix)),
            Value::Object(members) => {
                members
                    .iter_mut()
                    .try_for_each(|(key, member)| match member {
                        Value::String(reference) if key == "$ref" => {
                            self.redirect(reference, base, prefix)
                        }
                        // No tool is made of these, and there may be a file for each.
                        _ if matches!(
                            key.as_str(),
                            "x-ms-examples" | "x-codeSamples" | "x-code-samples"
                        ) =>
                        {
                            Ok(())
                        }
                        _ => self.rewrite(member, base, prefix),
                    })
            }
            _ => Ok(()),
        }
    }

    fn redirect(&mut self, reference: &mut String, base: &Url, own_prefix: &str) -> Result<(), E> {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let prefix = match base.join(file) {
            _ if file.is_empty() => own_prefix.to_owned(),
            Ok(url) if url == self.root_url => String::new(),
            Ok(url) => match self.number_of(url)? {
                Some(number) => prefix_of(number),
                None => return Ok(()),
            },
            Err(_) => return Ok(()),
        };
        *reference = format!("#{prefix}{pointer}");
        Ok(())
    }

    fn number_of(&mut self, url: Url) -> Result<Option<usize>, E> {
        if let Some(known) = self.numbers.get(&url) {
            return Ok(*known);
        }
        if self.numbers.len() == MAX_FILES {
            return Err(TooManyFiles.into());
        }
        let number = (self.read)(&url)?.map(|file| {
            self.found += 1;
            self.waiting.push((self.found, url.clone(), file));
            self.found
        });
        self.numbers.insert(url, number);
        Ok(number)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    const PATHS: [&str; 4] = [
        "/api/root.json",
        "/api/a.json",
        "/api/deep/b.json",
        "/c.json",
    ];

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn each_reference_leads_where_it_led(next in prop::array::uniform4(0..4usize)) {
            let urls = PATHS.map(|path| Url::parse(&format!("https://a.example{path}")).expect("it is a URL"));
            let file = |index: usize| {
                let relative = urls[index].make_relative(&urls[next[index]]).expect("they share an origin");
                json!({ "node": { "index": index, "next": { "$ref": format!("{relative}#/node") } } })
            };
            let mut root = file(0);
            bundle::<TooManyFiles>(&mut root, &urls[0], |url| Ok(urls.iter().position(|own| own == url).map(file)))?;
            let mut node = &root["node"];
            let mut index = 0;
            for _ in 0..6 {
                node = root.pointer(&node["next"]["$ref"].as_str().expect("it is text")[1..]).expect("it is there");
                index = next[index];
                prop_assert_eq!(&node["index"], &json!(index));
            }
        }
    }
}
