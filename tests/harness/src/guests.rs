//! Components for tests: one built with the SDK, and some written by hand to do what no SDK would.

use std::sync::LazyLock;

use crate::target_folder;

/// The component of a package in the guests' workspace, as `make guests` built it.
pub fn component(package: &str) -> Vec<u8> {
    let file = format!(
        "guests/wasm32-wasip2/quick/{}.wasm",
        package.replace('-', "_")
    );
    let path = target_folder().join(file);
    std::fs::read(&path)
        .unwrap_or_else(|error| panic!("run `make guests` for {}: {error}", path.display()))
}

pub fn probe() -> &'static [u8] {
    static PROBE: LazyLock<Vec<u8>> = LazyLock::new(|| component("guest-probe"));
    &PROBE
}

/// A provider whose one tool, `run`, answers `true`. The two texts go into its component and its core module.
pub fn handwritten(in_component: &str, in_module: &str) -> Vec<u8> {
    let template = include_str!("../../guests/minimal.wat");
    wat::parse_str(
        template
            .replace(";; in the component", in_component)
            .replace(";; in the module", in_module),
    )
    .unwrap()
}

/// The same component with a custom section of that many bytes, which gives it another digest.
pub fn with_padding(component: &[u8], bytes: usize) -> Vec<u8> {
    // The section's size, as LEB128 of five bytes. It covers the byte for its empty name too.
    let size = (0..5)
        .map(|index| ((bytes + 1) >> (7 * index)) as u8 & 0x7f | if index < 4 { 0x80 } else { 0 });
    let mut padded = component.to_vec();
    padded.push(0);
    padded.extend(size);
    padded.resize(padded.len() + 1 + bytes, 0);
    padded
}

/// The versions of `guest-versioned`, which says what each does.
#[derive(Clone, Copy)]
pub enum Version {
    First = 1,
    Renaming,
    RenamingWithoutMigration,
    WithoutOld,
    NeedingAnArgument,
    WantingAnotherOrigin,
    FailingToMigrate,
}

impl Version {
    pub fn component(self) -> Vec<u8> {
        const MARK: &[u8] = b"guest-version: ";
        let mut component = component("guest-versioned");
        let start = component
            .windows(MARK.len())
            .position(|bytes| bytes == MARK)
            .unwrap();
        component[start + MARK.len()] = b'0' + self as u8;
        component
    }
}
