//! API names, made comparable across the sandboxes and datasets that spell them.

use std::cell::RefCell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::json;

/// Records that a sandbox's monitor writes about itself, in canonical form.
const BOOKKEEPING: [&str; 10] = [
    "",
    "anomaly",
    "debugmessage",
    "dllloadnotification",
    "exception",
    "exploit",
    "missing",
    "process",
    "syscall",
    "sysenter",
];

/// No real API name is this long, and a trace must not choose how much we keep of one.
const MAX_NAME_CHARS: usize = 128;

/// The spellings that a thread remembers. Traces repeat a few hundred.
const MAX_SPELLINGS: usize = 8192;

thread_local! {
    static SPELLINGS: RefCell<HashMap<Box<[u8]>, Option<Api>>> = RefCell::default();
}

/// The name of a call. Two spellings of one API are equal; cloning is cheap.
#[derive(Clone)]
pub struct Api(Arc<Names>);

struct Names {
    canonical: Box<str>,
    spelling: Box<str>,
}

impl Api {
    /// Parses a name as any producer spells it. A sandbox's bookkeeping record is not a call.
    pub fn parse(spelling: &str) -> Option<Api> {
        Api::of_bytes(spelling.as_bytes())
    }

    /// The same for a JSON value.
    pub(crate) fn of_json(raw: &[u8]) -> Option<Api> {
        match raw {
            [b'"', spelling @ .., b'"'] if !json::has_escapes(spelling) => Api::of_bytes(spelling),
            _ => Api::parse(&json::scalar(raw)?),
        }
    }

    /// Only a new spelling is decoded, which costs more than looking it up.
    fn of_bytes(spelling: &[u8]) -> Option<Api> {
        SPELLINGS.with_borrow_mut(|spellings| {
            if let Some(known) = spellings.get(spelling) {
                return known.clone();
            }
            if spellings.len() == MAX_SPELLINGS {
                spellings.clear();
            }
            let api = Api::canonicalise(&json::lossy(spelling));
            if spelling.len() <= MAX_NAME_CHARS {
                spellings.insert(spelling.into(), api.clone());
            }
            api
        })
    }

    fn canonicalise(spelling: &str) -> Option<Api> {
        let function = spelling.rsplit(['.', '!']).next().unwrap_or_default().trim();
        let spelling: String = function.chars().take(MAX_NAME_CHARS).collect();
        let mut canonical: String =
            spelling.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
        if canonical.starts_with("zw") {
            canonical.replace_range(..2, "nt");
        }
        // Some datasets are lower case, where the suffix of `FindWindowW` cannot be told from the end of
        // `FindWindow`. Dropping every final `a` and `w` gives all spellings the same key.
        let stem = canonical.trim_end_matches(['a', 'w']);
        let canonical = if stem.is_empty() { &canonical } else { stem };
        (!BOOKKEEPING.contains(&canonical))
            .then(|| Api(Arc::new(Names { canonical: canonical.into(), spelling: spelling.into() })))
    }

    /// The key that all spellings share. It is for comparing, not for showing.
    pub fn canonical(&self) -> &str {
        &self.0.canonical
    }

    /// The name as the input spelled it, without its module.
    pub fn spelling(&self) -> &str {
        &self.0.spelling
    }
}

impl PartialEq for Api {
    fn eq(&self, other: &Api) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.canonical() == other.canonical()
    }
}

impl Eq for Api {}

impl Hash for Api {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.canonical().hash(state);
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.spelling())
    }
}

impl Serialize for Api {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.spelling())
    }
}

impl<'de> Deserialize<'de> for Api {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Api, D::Error> {
        Api::of_bytes(<&[u8]>::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("not a call"))
    }
}

#[cfg(test)]
mod tests {
    use super::Api;

    #[test]
    fn spellings_of_one_api_are_equal() {
        for (left, right) in [
            ("FindWindowW", "findwindow"),
            ("RegOpenKeyExA", "regopenkeyexw"),
            ("ZwClose", "NtClose"),
            ("IWbemServices_ExecQuery", "IWbemServicesExecQuery"),
            ("kernel32.CreateFileA", "KERNEL32.dll!CreateFileW"),
        ] {
            assert_eq!(Api::parse(left).unwrap(), Api::parse(right).unwrap());
        }
        assert_ne!(Api::parse("NtOpenKey"), Api::parse("NtOpenKeyEx"));
    }

    #[test]
    fn bookkeeping_is_not_a_call() {
        for name in ["", "__exception__", "exception", "__anomaly__", "DllLoadNotification"] {
            assert!(Api::parse(name).is_none(), "{name}");
        }
    }
}
