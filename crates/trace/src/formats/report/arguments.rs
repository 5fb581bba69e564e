//! A call's arguments: an object in Cuckoo, a list of names and values in CAPE.

use std::borrow::Cow;
use std::ops::Range;

use crate::json::{Walker, integer, scalar};
use crate::{Error, limits};

/// No call has nearly as many. Further ones are passed over.
const MAX_ARGUMENTS: usize = 256;

/// Named values as they are spelled, each parsed only when it is asked for.
#[derive(Default)]
pub(super) struct Arguments {
    text: Vec<u8>,
    /// Where in `text` each name and its value lie.
    named: Vec<[Range<usize>; 2]>,
    from_cape: bool,
}

impl Arguments {
    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.named.clear();
    }

    /// Arguments in neither shape count as none: the call itself is still evidence.
    pub(super) fn read(&mut self, json: &mut Walker) -> Result<(), Error> {
        self.from_cape = json.peek()? == b'[';
        if self.from_cape {
            json.enter(b'[')?;
            while json.next_item()? {
                self.read_pair(json)?;
            }
        } else if json.enter(b'{')? {
            while let Some(name) = json.next_key()? {
                let argument = [self.keep(name)?, self.keep(json.raw()?)?];
                self.add(argument);
            }
        }
        Ok(())
    }

    fn read_pair(&mut self, json: &mut Walker) -> Result<(), Error> {
        let [mut name, mut value] = [0..0, 0..0];
        if json.enter(b'{')? {
            while let Some(key) = json.next_key()? {
                match key {
                    b"name" => {
                        if let [b'"', quoted @ .., b'"'] = json.raw()? {
                            name = self.keep(quoted)?;
                        }
                    }
                    b"value" => value = self.keep(json.raw()?)?,
                    _ => json.skip()?,
                }
            }
        }
        self.add([name, value]);
        Ok(())
    }

    fn keep(&mut self, text: &[u8]) -> Result<Range<usize>, Error> {
        let span = self.text.len()..self.text.len() + text.len();
        Error::within(span.end, limits::RECORD_BYTES, "the size of a call's arguments in bytes")?;
        self.text.extend_from_slice(text);
        Ok(span)
    }

    fn add(&mut self, argument: [Range<usize>; 2]) {
        if self.named.len() < MAX_ARGUMENTS {
            self.named.push(argument);
        }
    }

    /// The first of the named arguments that is there and not empty.
    pub(super) fn text(&self, names: &[&str]) -> Option<Cow<'_, str>> {
        names.iter().find_map(|wanted| {
            let is_wanted = |name: &Range<usize>| self.text[name.clone()] == *wanted.as_bytes();
            let [_, value] = self.named.iter().find(|[name, _]| is_wanted(name))?;
            scalar(&self.text[value.clone()]).filter(|text| !text.is_empty())
        })
    }

    pub(super) fn number(&self, names: &[&str]) -> Option<u64> {
        integer(&self.text(names)?)
    }

    /// A buffer's bytes. Both sandboxes write them as Latin-1, and CAPE spells the unprintable ones `\xNN`.
    pub(super) fn bytes(&self, names: &[&str]) -> Option<Vec<u8>> {
        let text = self.text(names)?;
        let mut bytes = Vec::with_capacity(text.len());
        let mut letters = text.chars();
        while let Some(letter) = letters.next() {
            if letter == '\\'
                && self.from_cape
                && let Some((hex, rest)) =
                    letters.as_str().strip_prefix('x').and_then(|rest| rest.split_at_checked(2))
                && let Ok(byte) = u8::from_str_radix(hex, 16)
            {
                letters = rest.chars();
                bytes.push(byte);
            } else {
                bytes.push(letter as u8);
            }
        }
        Some(bytes)
    }
}
