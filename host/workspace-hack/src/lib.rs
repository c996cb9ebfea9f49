//! Has no code. Its manifest names the features that the whole workspace uses, so that `cargo test -p` builds nothing anew.
