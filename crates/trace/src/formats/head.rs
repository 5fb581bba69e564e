//! The start of an input, from which its format is told.

use crate::Error;
use crate::json::Object;

/// The first bytes of an input, or one line of a stream.
pub(crate) struct Head<'a> {
    /// The bytes from the first that is not white space. They may end anywhere.
    pub(crate) bytes: &'a [u8],
    keys: Vec<&'a [u8]>,
}

impl<'a> Head<'a> {
    pub(crate) const BYTES: usize = 64 << 10;

    pub(crate) fn new(bytes: &'a [u8]) -> Head<'a> {
        let bytes = bytes.trim_ascii_start();
        // A log may start with a banner, or in the middle of a line.
        let object = if bytes.starts_with(b"{") { None } else { memchr::memmem::find(bytes, b"\n{") };
        Head { bytes, keys: Object::keys_at_start(&bytes[object.unwrap_or(0)..]) }
    }

    /// Whether the first JSON object that starts a line has this key.
    pub(crate) fn has_key(&self, key: &str) -> bool {
        self.keys.contains(&key.as_bytes())
    }

    /// The head of the first item, if it starts an array of objects.
    pub(crate) fn first_item(&self) -> Option<Head<'a>> {
        let item = self.bytes.strip_prefix(b"[")?.trim_ascii_start();
        item.starts_with(b"{").then(|| Head::new(item))
    }

    /// Whether it holds bytes that text does not.
    pub(crate) fn is_binary(&self) -> bool {
        self.bytes.iter().take(1024).any(|&byte| byte < b'\t')
    }

    /// Why no reader took it.
    pub(crate) fn refusal(&self) -> Error {
        if self.bytes.is_empty() {
            Error::Empty
        } else if self.is_binary() {
            Error::UnknownFormat("binary data, not a sandbox report, log or dataset".into())
        } else if self.bytes.starts_with(b"[") {
            Error::UnknownFormat(
                "a JSON array; events and sequences take one object a line (jq -c '.[]')".into(),
            )
        } else {
            Error::UnknownFormat("text that is not a sandbox report, log or dataset".into())
        }
    }
}
