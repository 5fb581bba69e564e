//! A call's arguments: an object in Cuckoo, a list of names and values in CAPE.

use std::borrow::Cow;
use std::ops::Range;

use super::buffer;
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
        self.values(names).find_map(|value| scalar(value).filter(|text| !text.is_empty()))
    }

    pub(super) fn number(&self, names: &[&str]) -> Option<u64> {
        integer(&self.text(names)?)
    }

    /// Like [`text`](Self::text), for a buffer.
    pub(super) fn bytes(&self, names: &[&str]) -> Option<Vec<u8>> {
        let quoted = self.values(names).filter_map(|value| value.strip_prefix(b"\"")?.strip_suffix(b"\""));
        quoted.map(|spelled| buffer::decode(spelled, self.from_cape)).find(|bytes| !bytes.is_empty())
    }

    fn values(&self, names: &[&str]) -> impl Iterator<Item = &[u8]> {
        names.iter().filter_map(|wanted| {
            let is_wanted = |name: &Range<usize>| self.text[name.clone()] == *wanted.as_bytes();
            self.named.iter().find(|[name, _]| is_wanted(name)).map(|[_, value]| &self.text[value.clone()])
        })
    }
}
