//! Skipping a test visibly.

use std::io::Write;

/// Says that the running test is skipped, past the harness's capture of `eprintln!`.
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    writeln!(std::io::stderr().lock(), "SKIPPED {}: {reason}", thread.name().unwrap_or("test")).unwrap();
}
