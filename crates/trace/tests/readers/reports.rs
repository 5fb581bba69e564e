//! Cuckoo and CAPE reports.

use std::io::{Read, Write};

use flate2::write::GzEncoder;

use crate::{lines, read};

pub const CUCKOO: &str = include_str!("cuckoo.json");
pub const CAPE: &str = include_str!("cape.json");

#[test]
fn cuckoo() {
    insta::assert_snapshot!(lines(&read(CUCKOO.as_bytes()).unwrap()));
}

#[test]
fn cape_with_a_process_that_only_the_summary_speaks_for() {
    let mut events = read(CAPE.as_bytes()).unwrap();
    let start = events[0].time.unwrap();
    events.iter_mut().for_each(|event| event.time = event.time.map(|time| time - start));
    insta::assert_snapshot!(lines(&events));
}

#[test]
fn odd_arguments_cause_no_refusal_and_escaped_names_match() {
    let odd = r#"{"api": "__exception__", "arguments": {"eax": undefined}}, {"api": "NtClose", "arguments": {1: 2}}"#;
    let rename = r#"{"api": "NtSetInformationFile", "arguments": {"file\u0070ath": "a", "handle": 4, "information_class": 10, "FileName": "b"}}"#;
    let write = r#"{"api": "NtWriteFile", "arguments": {"handle": 4}}"#;
    let report =
        format!(r#"{{"behavior": {{"processes": [{{"pid": 2, "calls": [{odd}, {rename}, {write}]}}]}}}}"#);
    let events = read(report.as_bytes()).unwrap();
    assert_eq!(events.iter().filter_map(|event| event.op.as_ref()?.path()).collect::<Vec<_>>(), ["a", "b"]);
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zip(bytes: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("report.json", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(bytes).unwrap();
    archive.finish().unwrap().into_inner()
}

#[test]
fn packing_and_encoding_change_nothing() {
    let plain = CAPE.as_bytes();
    let utf16: Vec<u8> = format!("\u{feff}{CAPE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", CAPE.replace('\n', "\r\n\t")).into_bytes();
    for packed in [gzip(plain), zstd::encode_all(plain, 1).unwrap(), zip(plain), zip(&gzip(&utf16)), windows]
    {
        assert_eq!(read(&packed[..]), read(plain));
    }
}

#[test]
fn values_may_straddle_reads() {
    struct Trickle<'a>(&'a [u8]);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.by_ref().take(1).read(buffer)
        }
    }
    // The filler takes the report past the head, which is always read whole.
    let padded = CUCKOO.replacen('{', &format!("{{\"filler\": \"{}\",", "x".repeat(200_000)), 1);
    assert_eq!(read(Trickle(padded.as_bytes())), read(CUCKOO.as_bytes()));
}

#[test]
fn every_truncation_is_an_error_that_says_so() {
    for whole in [CUCKOO.trim_end().as_bytes().to_vec(), gzip(CUCKOO.as_bytes()), zip(CUCKOO.as_bytes())] {
        for length in 4..whole.len() {
            let error = read(&whole[..length]).unwrap_err();
            assert!(error.contains("truncated"), "at {length}: {error}");
        }
    }
}
