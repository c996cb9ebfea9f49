//! Names that depend on an operation, and not on where it stands in the document.

use std::collections::BTreeMap;

use crate::operation::Operation;

/// The operation's id, or else its method and path. All that would share a name get a hash of their own after it.
pub fn assign(operations: &mut [Operation]) {
    let mut uses = BTreeMap::<String, usize>::new();
    for operation in operations.iter_mut() {
        let words = operation
            .path
            .split(|character: char| !character.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let from_path = || {
            std::iter::once(operation.method)
                .chain(words)
                .collect::<Vec<_>>()
                .join("_")
        };
        operation.name = operation.id().map_or_else(from_path, str::to_owned);
        *uses.entry(operation.name.clone()).or_default() += 1;
    }
    for operation in operations
        .iter_mut()
        .filter(|operation| uses[&operation.name] > 1)
    {
        operation.name += &format!(
            "_{:08x}",
            fnv1a(&format!("{} {}", operation.method, operation.path))
        );
    }
}

/// Written out, since activation is by name and the standard library's hash may change.
fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}
