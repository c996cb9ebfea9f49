//! Names that depend on an operation, and not on where it stands in the document.

use std::collections::BTreeMap;

use crate::operation::Operation;

/// The operation's id, or else its method and path. All that would share a name get a hash of their own after it.
pub fn assign(operations: &mut [Operation]) {
    let mut uses = BTreeMap::<String, usize>::new();
    for operation in operations.iter_mut() {
        operation.name = match operation.id() {
            Some(id) => id.to_owned(),
            None => name_from_path(operation),
        };
        *uses.entry(operation.name.clone()).or_default() += 1;
    }
    for operation in operations {
        if uses[&operation.name] > 1 {
            let hash = fnv1a(&format!("{} {}", operation.method, operation.path));
            operation.name += &format!("_{hash:08x}");
        }
    }
}

fn name_from_path(operation: &Operation) -> String {
    let path_words = operation
        .path
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut words = vec![operation.method.as_str()];
    words.extend(path_words);
    words.join("_")
}

/// Written out, since activation is by name and the standard library's hash may change.
pub fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}
