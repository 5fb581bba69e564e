//! Every reader, and the harm tracker behind it.
#![no_main]

use forestall_detect::{Finding, Scanner, Verdict};

fn findings(bytes: &[u8], first: Option<u64>) -> Vec<Finding> {
    let scanner = Scanner { first, sequential: true, ..Scanner::default() };
    scanner.scan_reader("fuzz", bytes).into_iter().flatten().collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for finding in findings(bytes, None) {
        assert_eq!(finding.verdict, finding.score.map_or(Verdict::Insufficient, Verdict::of));
        assert_eq!(finding.warning.is_some(), finding.verdict.is_flagged());
        assert_eq!(finding.alarm.is_some(), finding.verdict == Verdict::Ransomware);
        if let Some(event) = finding.alarm.and_then(|alarm| alarm.event) {
            assert!(findings(bytes, Some(event + 1)).iter().any(|early| early.alarm.is_some()));
        }
    }
});
