//! Bundles the web console, which is embedded in the binary.

use std::error::Error;
use std::path::Path;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    println!(
        "cargo::rerun-if-changed=console/src\ncargo::rerun-if-changed=console/package-lock.json"
    );
    let outfile = format!("--outfile={}/console.js", std::env::var("OUT_DIR")?);
    let install = ["npm", "ci", "--no-audit", "--no-fund"];
    let bundle = [
        "npx",
        "--no",
        "--",
        "esbuild",
        "src/main.tsx",
        "--bundle",
        "--minify",
        "--format=esm",
        "--target=es2022",
        &outfile,
    ];
    let steps = [
        (!Path::new("console/node_modules").exists()).then_some(&install[..]),
        Some(&bundle[..]),
    ];
    for step in steps.into_iter().flatten() {
        if !Command::new(step[0])
            .args(&step[1..])
            .current_dir("console")
            .status()
            .is_ok_and(|status| status.success())
        {
            return Err(format!(
                "`{}` failed: the build needs Node 20 or later",
                step.join(" ")
            )
            .into());
        }
    }
    Ok(())
}
