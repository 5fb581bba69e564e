//! The two files that make a copy: the bytes, and a label that is written once they are whole.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xattr::FileExt;

use crate::attributes::{Attributes, any_path};
use crate::sparse;

const VERSION: u32 = 1;

/// What a copy is of.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Label {
    version: u32,
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub size: u64,
    /// When it was copied, in seconds since 1970.
    pub taken: i64,
    pub attributes: Attributes,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extended: Vec<(String, Vec<u8>)>,
}

impl Label {
    pub fn new(path: PathBuf, size: u64, attributes: Attributes) -> Label {
        Label {
            version: VERSION,
            path,
            size,
            taken: Timestamp::now().as_second(),
            attributes,
            extended: Vec::new(),
        }
    }

    /// Copies `source` into the vault for as long as `go_on` agrees.
    ///
    /// Nothing is synced: that would make every save many times slower. An incident's copies are synced later.
    pub(super) fn store(
        mut self,
        source: &File,
        vault: &Path,
        id: u64,
        go_on: impl Fn() -> bool,
    ) -> io::Result<()> {
        let create = |path| File::options().write(true).create_new(true).mode(0o600).open(path);
        self.size = sparse::copy(source, &create(content_path(vault, id))?, self.size, go_on)?;
        let with_value = |name: OsString| Some((name.to_str()?.to_owned(), source.get_xattr(name).ok()??));
        self.extended = source.list_xattr().into_iter().flatten().filter_map(with_value).collect();
        create(label_path(vault, id))?.write_all(&serde_json::to_vec(&self)?)
    }

    /// Gives a file the original's owner, mode, times and extended attributes.
    pub fn apply(&self, file: &File) -> io::Result<()> {
        // A new file inherits its folder's access list, which the original may not have had.
        file.remove_xattr("system.posix_acl_access").ok();
        self.attributes.apply(file)?;
        self.extended.iter().try_for_each(|(name, value)| match file.set_xattr(name, value) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(()),
            outcome => outcome,
        })
    }

    /// Opens a finished copy.
    pub fn load(vault: &Path, id: u64) -> io::Result<(Label, File)> {
        let label: Label = serde_json::from_slice(&fs::read(label_path(vault, id))?)?;
        if label.version > VERSION {
            return Err(io::Error::other("its copy was made by a later release"));
        }
        let content = File::open(content_path(vault, id))?;
        if content.metadata()?.len() != label.size {
            return Err(io::Error::other("its copy is incomplete"));
        }
        Ok((label, content))
    }
}

/// The ids of the copies in a vault, finished or not, oldest first.
pub(crate) fn ids(vault: &Path) -> io::Result<Vec<u64>> {
    let names = fs::read_dir(vault)?.flatten().map(|entry| entry.file_name());
    let mut ids: Vec<u64> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    ids.sort_unstable();
    Ok(ids)
}

pub(super) fn remove(vault: &Path, id: u64) {
    // The label goes first, so that what is left over counts as unfinished.
    fs::remove_file(label_path(vault, id)).ok();
    fs::remove_file(content_path(vault, id)).ok();
}

pub(super) fn content_path(vault: &Path, id: u64) -> PathBuf {
    vault.join(id.to_string())
}

pub(super) fn label_path(vault: &Path, id: u64) -> PathBuf {
    vault.join(format!("{id}.json"))
}
