//! A sealed secret's bytes, and the places in a store where they can still be read.

use std::fs;

use crate::Toolbay;

pub struct Ciphertext {
    /// In lower case, as a dump of PostgreSQL shows it.
    hex: String,
    bytes: Vec<u8>,
}

impl Ciphertext {
    /// That of the host's only secret.
    pub fn stored_by(host: &Toolbay) -> Self {
        let count = host.run_sql("registry", "SELECT CAST(COUNT(*) AS TEXT) FROM sealed");
        assert_eq!(count, "1", "the host must have exactly one secret");
        let query = if host.data_folder().join("tools-registry.db").exists() {
            "SELECT LOWER(HEX(ciphertext)) FROM sealed"
        } else {
            "SELECT ENCODE(ciphertext, 'hex') FROM sealed"
        };
        let hex = host.run_sql("registry", query);
        let bytes = (0..hex.len())
            .step_by(2)
            .map(|start| u8::from_str_radix(&hex[start..start + 2], 16).unwrap())
            .collect();
        let ciphertext = Self { hex, bytes };
        assert!(
            !ciphertext.places(host).is_empty(),
            "the search must find a ciphertext that is still stored"
        );
        ciphertext
    }

    /// The names of the files that hold it, and "the database" if a dump of PostgreSQL does.
    ///
    /// Closing a file drops this process's locks on it, so no SQLite reader may be open meanwhile.
    pub fn places(&self, host: &Toolbay) -> Vec<String> {
        let mut places = host.files_holding(&self.hex);
        for entry in fs::read_dir(host.data_folder()).unwrap() {
            let entry = entry.unwrap();
            if !entry.file_type().unwrap().is_file() {
                continue;
            }
            let content = fs::read(entry.path()).unwrap();
            let mut windows = content.windows(self.bytes.len());
            if windows.any(|window| window == self.bytes) {
                places.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        places
    }
}
