//! The first bytes of what was written, which a report carries in Base64.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use flate2::read::ZlibDecoder;
use foldhash::{HashMap, HashSet};

use super::steps::Step;
use crate::json::Walker;
use crate::{Content, Error, limits};

/// The emulator keeps 1,024 bytes of a write.
const PREVIEW_BYTES: usize = 4096;

/// The measures of the payloads in the `data` section of 2.x.
#[derive(Default)]
pub(super) struct Payloads(HashMap<String, Content>);

impl Payloads {
    pub(super) fn get(&self, key: &str) -> Option<Content> {
        self.0.get(key).copied()
    }

    /// Reads the section. It also holds memory dumps, which are passed over if `steps` are known by now.
    pub(super) fn read(&mut self, json: &mut Walker, steps: &[Step]) -> Result<(), Error> {
        let wanted: HashSet<&str> = steps.iter().filter_map(|step| step.payload.as_deref()).collect();
        if json.enter(b'{')? {
            while let Some(key) = json.next_key()?.map(|key| String::from_utf8_lossy(key).into_owned()) {
                if !steps.is_empty() && !wanted.contains(&*key) || self.0.len() == limits::EMULATED_EVENTS {
                    json.skip()?;
                    continue;
                }
                json.member(b"data", |json| {
                    self.0.extend(json.scalar()?.and_then(|data| Some((key.clone(), measure(&data, true)?))));
                    Ok(())
                })?;
            }
        }
        Ok(())
    }
}

/// Measures the start of a payload. 1.x joins the encodings of several writes, padding and all.
pub(super) fn measure(base64: &str, is_deflated: bool) -> Option<Content> {
    let first = base64.split('=').next()?.as_bytes();
    let bytes = STANDARD_NO_PAD.decode(&first[..first.len().min(PREVIEW_BYTES * 2)]).ok()?;
    if !is_deflated {
        return Content::of_buffer(&bytes);
    }
    let mut inflated = Vec::new();
    ZlibDecoder::new(&*bytes).take(PREVIEW_BYTES as u64).read_to_end(&mut inflated).ok()?;
    Content::of_buffer(&inflated)
}
