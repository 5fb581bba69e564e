//! The readers as they follow a live stream, and the detector's findings along the way.
#![no_main]

use std::io::Write;

use forestall_detect::{Detector, Settings};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut stream = tempfile::NamedTempFile::new().unwrap();
    stream.write_all(bytes).unwrap();
    forestall_trace::follow(stream.path(), |name, source| {
        let Ok(source) = source else { return };
        let mut detector = Detector::new(Settings::default(), name, source.coverage);
        for event in source.events.flatten() {
            assert!(detector.push(&event).is_none_or(|finding| finding.verdict.is_flagged()));
        }
    });
});
