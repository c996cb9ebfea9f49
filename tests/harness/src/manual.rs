//! The pages of the manual, and the commands on them.

use std::fs;

use crate::project_path;

pub struct Step {
    pub commands: String,
    /// Lines that the commands print, in which `...` stands for any text.
    pub prints: String,
}

/// By their paths in the project.
pub fn pages() -> Vec<String> {
    let mut pages = vec!["README.md".to_owned()];
    for folder in ["docs", "docs/guides"] {
        let names = fs::read_dir(project_path(folder))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        pages.extend(
            names
                .filter(|name| name.ends_with(".md"))
                .map(|name| format!("{folder}/{name}")),
        );
    }
    pages.sort();
    pages
}

pub fn read(page: &str) -> String {
    fs::read_to_string(project_path(page)).unwrap_or_else(|error| panic!("{page}: {error}"))
}

/// Each `sh` block, with the `text` block that follows it.
pub fn steps_of(page: &str) -> Vec<Step> {
    let mut steps = Vec::<Step>::new();
    for block in read(page).split("```").skip(1).step_by(2) {
        match (block.split_once('\n'), steps.last_mut()) {
            (Some(("sh", commands)), _) => steps.push(Step {
                commands: commands.to_owned(),
                prints: String::new(),
            }),
            (Some(("text", prints)), Some(step)) => step.prints += prints,
            _ => {}
        }
    }
    steps
}
