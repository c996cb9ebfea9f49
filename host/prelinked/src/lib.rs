//! What lies below the upper services, linked once as a shared library. Their unit tests load it, so
//! an edit of one of them does not link wasmtime and the rest again. No binary uses it.

use axum as _;
use proptest as _;
use serde_saphyr as _;
use toolbay_catalog as _;
use toolbay_index as _;
use toolbay_login as _;
use toolbay_npm as _;
use toolbay_oci as _;
use toolbay_rules as _;
use toolbay_runner as _;
use toolbay_schema as _;
