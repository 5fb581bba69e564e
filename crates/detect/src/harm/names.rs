//! What a path says about a file, on either Windows or Unix.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::Victim;

/// A trace must not choose how much we keep of one path or command.
const MAX_TEXT_BYTES: usize = 1024;

/// The families of ordinary formats, by what random-looking bytes in one would mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    /// Never looks random.
    Text,
    /// Starts with plain structure, though it may hold compressed parts.
    Structured,
    /// Like `Structured`, but installers replace these all day.
    Program,
    /// Compressed inside, and saved under a temporary name rather than in place.
    Document,
    /// Media, archives and stores, which may look random anywhere.
    Packed,
    /// A name that a file has while being saved, downloaded or rotated. It says nothing of the content.
    Passing,
}

impl Family {
    #[rustfmt::skip]
    fn of_extension(extension: &str) -> Option<Family> {
        let mut buffer = [0; 10];
        let lower = buffer.get_mut(..extension.len())?;
        lower.copy_from_slice(extension.as_bytes());
        lower.make_ascii_lowercase();
        Some(match &*lower {
            b"asp" | b"aspx" | b"bat" | b"c" | b"cc" | b"cfg" | b"cmd" | b"conf" | b"config" | b"cpp" | b"cs"
            | b"css" | b"csv" | b"dxf" | b"eml" | b"go" | b"h" | b"hpp" | b"htm" | b"html" | b"ics" | b"ini"
            | b"ipynb" | b"java" | b"js" | b"json" | b"jsonl" | b"jsx" | b"kt" | b"log" | b"lua" | b"manifest"
            | b"markdown" | b"mbox" | b"md" | b"mjs" | b"php" | b"pl" | b"ps1" | b"py" | b"rb" | b"rs"
            | b"rst" | b"rtf" | b"scss" | b"sh" | b"sql" | b"srt" | b"svg" | b"swift" | b"tex" | b"toml"
            | b"tsv" | b"tsx" | b"txt" | b"vbs" | b"vcf" | b"xml" | b"yaml" | b"yml" => Family::Text,
            b"bmp" | b"dbf" | b"doc" | b"dot" | b"dwg" | b"eps" | b"msg" | b"pps" | b"ppt" | b"psd" | b"pub"
            | b"vsd" | b"wav" | b"xls" => Family::Structured,
            b"a" | b"class" | b"dll" | b"exe" | b"lib" | b"lnk" | b"msi" | b"mui" | b"o" | b"obj" | b"pdb"
            | b"pyc" | b"so" | b"sys" => Family::Program,
            b"docm" | b"docx" | b"dotx" | b"epub" | b"odg" | b"odp" | b"ods" | b"odt" | b"pdf" | b"ppsx"
            | b"pptm" | b"pptx" | b"vsdx" | b"xlsb" | b"xlsm" | b"xlsx" | b"xps" => Family::Document,
            b"7z" | b"aac" | b"accdb" | b"ai" | b"apk" | b"avi" | b"avif" | b"br" | b"bz2" | b"cab" | b"cr2"
            | b"db" | b"deb" | b"dmg" | b"dng" | b"flac" | b"flv" | b"gif" | b"gz" | b"heic" | b"ico" | b"img"
            | b"iso" | b"jar" | b"jpeg" | b"jpg" | b"jxl" | b"lz" | b"lz4" | b"lzma" | b"lzo" | b"m4a"
            | b"m4v" | b"mdb" | b"mdf" | b"mkv" | b"mov" | b"mp3" | b"mp4" | b"mpeg" | b"mpg" | b"nef"
            | b"ogg" | b"one" | b"opus" | b"ost" | b"parquet" | b"png" | b"pst" | b"qcow2" | b"rar" | b"rpm"
            | b"sqlite" | b"sqlite3" | b"tar" | b"tgz" | b"tif" | b"tiff" | b"ts" | b"ttf" | b"vdi" | b"vhd"
            | b"vhdx" | b"vmdk" | b"webm" | b"webp" | b"whl" | b"wim" | b"wma" | b"wmv" | b"woff" | b"woff2"
            | b"xz" | b"z" | b"zip" | b"zst" => Family::Packed,
            b"backup" | b"bak" | b"crdownload" | b"dpkg-new" | b"dpkg-old" | b"dpkg-tmp" | b"lock" | b"new"
            | b"old" | b"orig" | b"part" | b"partial" | b"rbf" | b"rpmnew" | b"rpmsave" | b"swp" | b"temp"
            | b"tmp" => Family::Passing,
            _ if extension.ends_with('~') || is_rotation(extension) => Family::Passing,
            _ => return None,
        })
    }

    /// Whether a file of this name holds something that its owner would miss.
    pub(super) fn is_data(self) -> bool {
        self != Family::Passing
    }
}

/// `log.1`, as against a random number.
fn is_rotation(extension: &str) -> bool {
    (1..=2).contains(&extension.len()) && extension.bytes().all(|byte| byte.is_ascii_digit())
}

/// A path, taken apart and hashed.
pub(super) struct Place<'a> {
    pub(super) path: &'a str,
    pub(super) name: &'a str,
    pub(super) key: u64,
    pub(super) folder: u64,
    /// Shared by the files of a folder whose names agree up to the first dot: `a.doc`, `a.doc.x` and `a.x`.
    pub(super) stem: u64,
    pub(super) family: Option<Family>,
}

impl Place<'_> {
    pub(super) fn extension(&self) -> Option<&str> {
        self.name
            .bytes()
            .rposition(|byte| byte == b'.')
            .filter(|&dot| dot > 0)
            .map(|dot| &self.name[dot + 1..])
    }

    /// The extension, if it is not an ordinary one.
    pub(super) fn strange_extension(&self) -> Option<Arc<str>> {
        self.extension().filter(|_| self.family.is_none()).map(|extension| shortened(extension).into())
    }

    /// Whether a strange extension was added to an ordinary name, as in `a.doc.x`.
    pub(super) fn is_disguised(&self) -> bool {
        let mut inner = self.name.rsplit('.').skip(1).take(self.name.matches('.').count().saturating_sub(1));
        self.family.is_none() && inner.any(|part| Family::of_extension(part).is_some_and(Family::is_data))
    }

    pub(super) fn victim(&self) -> Victim {
        Victim { key: self.key, path: shortened(self.path).into() }
    }
}

/// Hashes paths under a random seed, so that a trace cannot make two of them collide.
#[derive(Default)]
pub(super) struct Locator(RandomState);

impl Locator {
    pub(super) fn locate<'a>(&self, host: u64, path: &'a str) -> Place<'a> {
        let windows = is_windows(path);
        let other_separator = if windows { b'\\' } else { b'/' };
        let path = path.trim_end_matches(['/', other_separator.into()]);
        let start = memchr::memrchr2(b'/', other_separator, path.as_bytes()).map_or(0, |at| at + 1);
        let name = &path[start..];
        let stem_length =
            name.bytes().skip(1).position(|byte| byte == b'.').map_or(name.len(), |dot| dot + 1);
        // ASCII case folding keeps the offsets.
        let folded = if windows { &path.to_ascii_lowercase() } else { path };
        let hash = |length: usize| self.hash((host, &folded.as_bytes()[..length]));
        let (key, folder, stem) =
            (hash(path.len()), hash(start.saturating_sub(1)), hash(start + stem_length));
        let place = Place { path, name, key, folder, stem, family: None };
        Place { family: place.extension().and_then(Family::of_extension), ..place }
    }

    pub(super) fn hash(&self, value: impl Hash) -> u64 {
        self.0.hash_one(value)
    }
}

/// Whether a path is spelled the Windows way. On Unix a backslash is an ordinary character.
pub(crate) fn is_windows(path: &str) -> bool {
    !path.starts_with('/') && path.contains('\\')
}

/// Whether the path is the kernel's rather than a file's. Shared memory holds real files.
pub(super) fn is_virtual(path: &str) -> bool {
    ["/proc/", "/sys/", "/dev/"].iter().any(|root| path.starts_with(root))
        && !path.starts_with("/dev/shm/")
        && !path.contains("/../")
        && !path.contains("/root/")
}

/// The text, cut to a length that is safe to keep.
pub(crate) fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}
