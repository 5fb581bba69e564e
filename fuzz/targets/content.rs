//! What is made of a file's bytes: its measure, a rewrite's, and its opcodes.
#![no_main]

use forestall_trace::content::FileView;
use forestall_trace::{Content, opcodes};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    Content::of_buffer(bytes);
    assert_eq!(FileView::of_slice(bytes, false, Content::of_file) == Some(Content::Empty), bytes.is_empty());
    assert!(opcodes::parse(bytes, 100).unwrap_or_default().len() <= 100);
    // A file of the same length and with the same start gets furthest into the comparison.
    let mut changed = bytes.to_vec();
    changed[bytes.len() / 2..].reverse();
    FileView::of_slice(bytes, false, |old| {
        FileView::of_slice(&changed, true, |new| Content::of_rewrite(old, new))
    });
});
