//! Follows each file through reads, writes, renames and deletion, and says when one is harmed.
//!
//! Logs have gaps, so no step is required: each operation is judged on whatever is known by then.

use forestall_trace::{Change, Content};

use super::names::{Family, Place};
use super::recent::{Memory, Recent};
use super::replacements::{Original, Reading, Replacements};
use super::{Context, Deed, Harm};
use crate::processes::Id;

#[derive(Default)]
struct File {
    creator: Option<Id>,
    /// The last two readers, so that a virus scanner's look does not hide the one that matters.
    readers: [Option<Reading>; 2],
    /// What was written to it, as far as that was measured.
    content: Option<Content>,
    /// What it was before it lost its name.
    renamed_from: Option<Box<Original>>,
    /// The file that was here is gone, so a new one here may be it coming back.
    vacated: bool,
    /// It is an unreadable file under a name that does not account for that, or was read just before one was written.
    is_part_of_copy: bool,
}

impl Memory for File {
    fn weight(&self) -> u8 {
        if self.renamed_from.is_some() { 2 } else { self.is_part_of_copy.into() }
    }
}

impl File {
    /// Whether the process or a direct child made it. A sibling's files, such as a fresh copy, are not its own.
    fn is_own(&self, context: &Context) -> bool {
        self.creator.is_some_and(|creator| {
            creator == context.id || context.processes.parent(creator) == Some(context.id)
        })
    }

    fn was_read(&self) -> bool {
        self.readers[0].is_some()
    }

    /// What stands to be lost, if it is recognisable: by its content where that is known, else by its name.
    fn original(&self, place: &Place, before: Option<Content>) -> Option<Original> {
        match (before, &self.renamed_from) {
            (Some(before), _) if !before.is_readable() => None,
            (_, Some(original)) => Some(Original::clone(original)),
            _ => (before.is_some() || place.family.is_some_and(Family::is_data)).then(|| Original::at(place)),
        }
    }
}

#[derive(Default)]
pub(super) struct Files {
    files: Recent<u64, File, 56_000>,
    replacements: Replacements,
}

impl Files {
    pub(super) fn read(&mut self, place: &Place, context: &Context) {
        let readers = &mut self.files.entry(place.key).readers;
        if readers[0].is_none_or(|reading| reading.reader != context.id) {
            *readers = [Some(self.replacements.read(place, context.id)), readers[0]];
        }
    }

    /// A file was created, or written with a buffer of this measure. Returns whether it is new.
    pub(super) fn changed(
        &mut self,
        place: &Place,
        write: Option<Option<Content>>,
        change: Change,
        context: &mut Context,
    ) -> bool {
        let file = self.files.entry(place.key);
        // A `create` may be any open that could have created the file.
        let is_new =
            !change.existed.unwrap_or(write.is_some() || file.was_read() || file.renamed_from.is_some());
        if is_new {
            if file.vacated {
                context.charge(Deed::Restored(place.key));
            }
            *file = File { creator: Some(context.id), ..File::default() };
        }
        let earlier = file.content;
        let measured = change.after.or(match (earlier, write.flatten()) {
            // What follows a header that decodes is that format's compressed body.
            (Some(Content::Formatted), Some(_)) => earlier,
            (_, written) => written,
        });
        if change.after.is_some() || earlier != Some(Content::Dense) {
            file.content = measured.or(earlier);
        }
        if file.is_own(context) {
            self.replacements.written(place, file.content, is_unreadable(earlier), context);
            if is_unreadable(measured) && !matches!(place.family, Some(Family::Packed | Family::Document)) {
                file.is_part_of_copy = true;
                if let Some(source) =
                    self.replacements.last_read(context.id).and_then(|key| self.files.get_mut(key))
                {
                    source.is_part_of_copy = true;
                }
            }
            return is_new;
        }
        let harm =
            match (measured, file.renamed_from.as_ref().map_or(place.family, |original| original.family)) {
                (Some(Content::Opaque | Content::Encrypted), _) => Harm::Encrypted,
                (Some(Content::Dense), _) if file.renamed_from.is_some() && place.family.is_none() => {
                    Harm::Encrypted
                }
                (Some(Content::Dense), Some(Family::Text)) => Harm::Encrypted,
                (Some(Content::Dense), Some(family)) if file.was_read() && earlier.is_none() => {
                    match family {
                        Family::Structured | Family::Program => Harm::Encrypted,
                        Family::Document => Harm::Scrambled,
                        _ => Harm::Replaced,
                    }
                }
                (Some(Content::Dense), _) => Harm::Replaced,
                (None, Some(family)) if write.is_some() && file.was_read() && family != Family::Program => {
                    Harm::Replaced
                }
                _ => Harm::Touched,
            };
        match (harm > Harm::Touched).then(|| file.original(place, change.before)).flatten() {
            Some(original) => context.charge(Deed::Harmed { victim: original.victim, harm, extension: None }),
            // Its creation went unrecorded, or someone else prepared it, as a shell does for `>`.
            None if is_unreadable(measured)
                && change.before.is_none_or(|before| before == Content::Empty) =>
            {
                self.replacements.written(place, measured, is_unreadable(earlier), context);
            }
            None => touch(file, place, context),
        }
        false
    }

    pub(super) fn renamed(&mut self, from: &Place, to: &Place, change: Change, context: &mut Context) {
        if from.key == to.key {
            return;
        }
        let mut file = self.files.take(from.key);
        let target = self.files.take(to.key);
        let content = change.after.or(file.content);
        // A name is evidence only for want of better, and this file is seen to be as readable as ever.
        let was_rewritten = file.content.is_some() && file.creator.is_none();
        let is_intact = change.after.is_some_and(Content::is_readable) && !was_rewritten;
        self.replacements.withdrawn(from);

        if change.existed.unwrap_or(target.was_read()) && !target.is_own(context) {
            let harm = match content {
                Some(Content::Opaque | Content::Encrypted) => Harm::Encrypted,
                Some(Content::Dense) if to.family == Some(Family::Text) => Harm::Encrypted,
                Some(Content::Dense) | None => Harm::Replaced,
                Some(_) => Harm::Touched,
            };
            match target.original(to, change.before) {
                Some(original) => {
                    context.charge(Deed::Harmed { victim: original.victim, harm, extension: None })
                }
                None => touch(&target, to, context),
            }
        } else if file.is_own(context) {
            self.replacements.written(to, content, is_unreadable(file.content), context);
        }
        if target.vacated {
            context.charge(Deed::Restored(to.key));
        }

        if !file.is_own(context) {
            let original = file.original(from, None);
            match (&original, to.family) {
                (Some(original), None) if !is_dated(from, to) && !is_intact => {
                    let scrambled = file.content == Some(Content::Dense);
                    let harm = if scrambled { Harm::Encrypted } else { Harm::Renamed };
                    context.charge(Deed::Harmed {
                        victim: original.victim.clone(),
                        harm,
                        extension: to.strange_extension(),
                    });
                    self.files.entry(from.key).vacated = true;
                }
                _ => touch(&file, from, context),
            }
            file.renamed_from = original.filter(|_| !to.family.is_some_and(Family::is_data)).map(Box::new);
        }
        *self.files.entry(to.key) = File { content: if is_intact { file.content } else { content }, ..file };
    }

    pub(super) fn deleted(&mut self, place: &Place, change: Change, context: &mut Context) {
        let file = self.files.take(place.key);
        self.replacements.withdrawn(place);
        if file.is_own(context) || change.existed == Some(false) {
            return;
        }
        touch(&file, place, context);
        if let Some(original) = file.original(place, change.before) {
            self.replacements.deleted(original, file.readers, context);
            self.files.entry(place.key).vacated = true;
        }
    }
}

fn is_unreadable(content: Option<Content>) -> bool {
    matches!(content, Some(Content::Dense | Content::Opaque | Content::Encrypted))
}

/// Whether the new name only adds a date or a serial number, as in `a.log-20270101`.
fn is_dated(from: &Place, to: &Place) -> bool {
    let added = to.name.strip_prefix(from.name).unwrap_or("no");
    from.family == Some(Family::Text)
        && added.bytes().all(|byte| byte.is_ascii_digit() || b"-_.".contains(&byte))
}

fn touch(file: &File, place: &Place, context: &mut Context) {
    if context.convicted {
        let victim =
            file.renamed_from.as_ref().map_or_else(|| place.victim(), |original| original.victim.clone());
        context.charge(Deed::Harmed { victim, harm: Harm::Touched, extension: None });
    }
}
