//! Calls a second, beside another build and workerd in the same rounds: `BENCH=rates BASELINE=/path/to/toolbay`.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use toolbay_harness::{Api, binary, target_folder};

use super::WORKLOADS;
use super::host::Host;
use crate::load::Work;
use crate::table::{self, row};
use crate::{plugins, rivals, upstream};

const FLUSHES: usize = 501;

pub async fn run(baseline: &Path) {
    let upstream = upstream::start(1);
    let caches = target_folder().join("tmp");
    let earlier = Host::ready(baseline, &caches.join("baseline-compile-cache"), &upstream).await;
    let tested = Host::ready(&binary(), &caches.join("compile-cache"), &upstream).await;
    let workerd = rivals::workerd(&plugins::scripts()[0].1, &upstream).await;
    for connections in [64, 1] {
        for workload in &WORKLOADS {
            let work = |caller: &Api, tool| {
                Work::over_rest(caller, tool, workload.arguments, workload.expected)
            };
            let rows = [
                row(
                    "The baseline",
                    earlier.process(),
                    work(&earlier.member, workload.tool),
                ),
                row(
                    "This build",
                    tested.process(),
                    work(&tested.member, workload.tool),
                ),
                row(
                    "workerd",
                    workerd.process(),
                    work(&Api::new(&workerd.url, "none"), workload.in_workerd),
                ),
            ];
            table::compare(workload.name, connections, &rows).await;
        }
    }

    let file: File = tempfile::tempfile_in(caches).unwrap();
    let flush = async || {
        file.write_all_at(&[1; 4096], 0).unwrap();
        file.sync_all().unwrap();
    };
    println!(
        "\nWriting one page and flushing it takes {:.3} ms on that disk.",
        table::time(FLUSHES, flush).await
    );
}
