//! What a column's heading says about it.

use foldhash::HashSet;

use crate::Error;

/// Headings under which published tables keep their label, tried if none is called `label`.
const LABEL_SYNONYMS: [&str; 12] = [
    "labels",
    "class",
    "target",
    "verdict",
    "ransomware",
    "isransomware",
    "malicious",
    "ismalicious",
    "malware",
    "benign",
    "isbenign",
    "legitimate",
];

/// A heading that ends in one of these names a row, a machine or a moment.
const IDENTIFYING_WORDS: [&str; 15] = [
    "date",
    "datetime",
    "filename",
    "guid",
    "hash",
    "hostname",
    "id",
    "ip",
    "md5",
    "port",
    "sha1",
    "sha256",
    "timestamp",
    "uid",
    "uuid",
];

/// These do so only alone or after one of the `OWNERS`: `start_time` is a moment, and `cpu_time` is not.
const VAGUE_WORDS: [&str; 11] =
    ["addr", "address", "file", "idx", "index", "mac", "name", "path", "sample", "time", "ts"];
const OWNERS: [&str; 22] = [
    "",
    "client",
    "d",
    "dest",
    "destination",
    "dst",
    "end",
    "file",
    "flow",
    "host",
    "ip",
    "local",
    "md5",
    "p",
    "process",
    "remote",
    "row",
    "s",
    "sample",
    "source",
    "src",
    "start",
];

/// A column that describes a sample and is never a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Id,
    Label,
    Family,
    Type,
    Group,
    FirstSeen,
}

impl Role {
    pub(super) fn of(heading: &str) -> Option<Role> {
        match fold_short(heading)?.as_str() {
            "id" => Some(Role::Id),
            "label" => Some(Role::Label),
            "family" => Some(Role::Family),
            "type" => Some(Role::Type),
            "group" => Some(Role::Group),
            "firstseen" => Some(Role::FirstSeen),
            _ => None,
        }
    }

    pub(super) fn find(self, headings: &[String]) -> Option<usize> {
        headings.iter().position(|heading| Role::of(heading) == Some(self))
    }
}

/// A heading without its case, spaces and joining marks.
pub(super) fn fold(heading: &str) -> String {
    heading
        .chars()
        .filter(|&c| !c.is_whitespace() && c != '_' && c != '-')
        .flat_map(char::to_lowercase)
        .collect()
}

/// Most headings of a wide table are too long to have a role, and need not be folded.
fn fold_short(heading: &str) -> Option<String> {
    (heading.len() <= 16).then(|| fold(heading))
}

/// Whether published tables keep their label under this heading.
pub(super) fn may_label(heading: &str) -> bool {
    fold_short(heading).is_some_and(|folded| LABEL_SYNONYMS.contains(&&*folded))
}

/// Whether a heading names something that identifies a row or a capture.
pub(super) fn identifies(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    // A registry key or a string from a program can end in anything.
    if heading.contains([':', '\\', '/']) {
        return heading.starts_with("unnamed: ");
    }
    let last_word = heading.rsplit([' ', '_', '-', '.']).next().unwrap_or_default();
    let folded = fold(&heading);
    let is_owned = |word: &&str| folded.strip_suffix(word).is_some_and(|owner| OWNERS.contains(&owner));
    IDENTIFYING_WORDS.contains(&last_word) || IDENTIFYING_WORDS.iter().chain(&VAGUE_WORDS).any(is_owned)
}

/// The headings, with blank and repeated ones named as pandas names them.
pub(super) fn distinct(headings: &[String]) -> Result<Vec<String>, Error> {
    let numbers: Vec<f64> = headings.iter().filter_map(|heading| heading.parse().ok()).collect();
    let count_up =
        numbers.windows(2).all(|pair| pair[0] < pair[1]) && numbers.iter().all(|n| n.fract() == 0.0);
    if 2 * numbers.len() > headings.len() && !count_up {
        return Err(Error::Malformed(
            "the first row holds numbers; add a header that names the columns".into(),
        ));
    }
    let mut taken = HashSet::default();
    let mut repeats = 0;
    let name = |(column, heading): (usize, &String)| {
        let mut name = if heading.is_empty() { format!("Unnamed: {column}") } else { heading.clone() };
        while !taken.insert(name.clone()) {
            repeats += 1;
            name = format!("{heading}.{repeats}");
        }
        name
    };
    Ok(headings.iter().enumerate().map(name).collect())
}

#[cfg(test)]
mod tests {
    use super::identifies;

    #[test]
    fn identifiers_are_told_from_features_that_resemble_them() {
        for name in
            ["Flow ID", "Source IP", "dst_port", "FileName", "md5Hash", "Timestamp", "Unnamed: 0", "pid"]
        {
            assert!(identifies(name), "{name}");
        }
        for name in ["Flow Duration", "cpu_time", "cpuid", "GetProcAddress", "ntqueryport", "REG:HKLM\\ID"] {
            assert!(!identifies(name), "{name}");
        }
    }
}
