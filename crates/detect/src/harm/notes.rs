//! Spots the same new file being left in many folders that were there before.

use super::names::{Family, Locator, Place, shortened};
use super::recent::{Memory, Recent};
use super::{Charge, Context, Deed};
use crate::processes::Id;

/// What the first sight of a folder said about its age.
#[derive(Clone, Copy, Default)]
enum Folder {
    #[default]
    Unseen,
    /// It was listed, or a file in it was read.
    Existing,
    /// A file was created in it. Many recorders do not log the making of folders, so it may be new.
    Unproven,
    Made(Id),
}

impl Memory for Folder {}

/// The folders in which one tree has left a file of one name.
#[derive(Default)]
struct Spread {
    existing: u32,
    unproven: u32,
}

impl Memory for Spread {}

#[derive(Default)]
pub(super) struct Notes {
    folders: Recent<u64, Folder, 56_000>,
    spreads: Recent<(Id, u64), Spread, 56_000>,
    /// Whether a tree has been counted for a path, since creating one file again spreads nothing.
    counted: Recent<(Id, u64), bool, 56_000>,
    /// How many ordinary files each tree has created in unproven folders.
    unpacked: Recent<Id, u32, 7_000>,
}

impl Notes {
    pub(super) fn found(&mut self, folder: u64) {
        if let state @ Folder::Unseen = self.folders.entry(folder) {
            *state = Folder::Existing;
        }
    }

    pub(super) fn made(&mut self, folder: u64, context: &Context) {
        *self.folders.entry(folder) = Folder::Made(context.id);
    }

    pub(super) fn created(&mut self, place: &Place, locator: &Locator, context: &mut Context) {
        let processes = context.processes;
        let folder = self.folders.entry(place.folder);
        let is_existing = match *folder {
            // A script's `mkdir` is a child or a sibling of the process that fills the folder.
            Folder::Made(maker)
                if processes.common_ancestor(maker, context.id).is_some_and(|kin| {
                    [maker, context.id].iter().all(|&id| id == kin || processes.parent(id) == Some(kin))
                }) =>
            {
                return;
            }
            Folder::Made(_) | Folder::Existing => true,
            Folder::Unseen | Folder::Unproven => {
                *folder = Folder::Unproven;
                false
            }
        };
        let name = could_be_a_note(place).then(|| locator.hash(place.name));
        for id in processes.drivers(context.id, context.now) {
            if std::mem::replace(self.counted.entry((id, place.key)), true) {
                continue;
            }
            let unpacked = self.unpacked.entry(id);
            *unpacked = unpacked.saturating_add((!is_existing && place.family.is_some()).into());
            let Some(name) = name else { continue };
            let spread = self.spreads.entry((id, name));
            *(if is_existing { &mut spread.existing } else { &mut spread.unproven }) += 1;
            // Unpacking a tree repeats `README.md` too, but among far more files of other names.
            let stands_out = spread.unproven >= *unpacked / 3;
            let folders = u64::from(spread.existing + if stands_out { spread.unproven } else { 0 });
            if folders > 1 {
                let deed = Deed::Noted { name: shortened(place.name).into(), folders };
                context.charges.push(Charge { to: id, by: context.id, deed });
            }
        }
    }
}

/// Whether a person could be meant to find and open it, unlike the files that tools keep in every folder.
fn could_be_a_note(place: &Place) -> bool {
    const READABLE: [&str; 12] =
        ["bmp", "doc", "docx", "gif", "htm", "html", "jpeg", "jpg", "md", "pdf", "png", "rtf"];
    const TOOLS_OWN: [&str; 12] = [
        "cmake_install.cmake",
        "cmakelists.txt",
        "cover.jpg",
        "folder.jpg",
        "index.html",
        "kbuild",
        "lock",
        "makefile",
        "makefile.in",
        "md5sums",
        "modules.order",
        "sha256sums",
    ];
    let is_in = |list: &[&str], text: &str| list.iter().any(|entry| entry.eq_ignore_ascii_case(text));
    let extension = place.extension().unwrap_or_default();
    let is_readable = match place.family {
        None => !place.is_disguised(),
        Some(Family::Text) if extension.eq_ignore_ascii_case("txt") => true,
        Some(_) => is_in(&READABLE, extension),
    };
    is_readable && !place.name.starts_with('.') && !is_in(&TOOLS_OWN, place.name)
}
