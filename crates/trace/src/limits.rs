//! The limits past which an input is refused. Each is well above what real recorders produce.

/// Bytes that one compressed input may expand to, all its layers and files taken together. The largest
/// report seen in the field has 338 MB.
pub const DECOMPRESSED_BYTES: u64 = 8 << 30;

/// A zip archive may expand by this many times its own size on top of that. Reports pack about 30 to 1.
pub const ARCHIVE_RATIO: u64 = 100;

/// Bytes of one line, or of one JSON value that has to be held whole, such as a call.
pub const RECORD_BYTES: usize = 32 << 20;

/// Columns of a CSV file.
pub const COLUMNS: usize = 2_000_000;

/// Bytes of a zip archive, which has to be stored whole because its index is at the end.
pub const ARCHIVE_BYTES: u64 = 1 << 30;

/// Bytes of that index, which is enough for some 300,000 files.
pub const ARCHIVE_INDEX_BYTES: u64 = 32 << 20;

/// Layers of compression around one input.
pub const COMPRESSION_LAYERS: usize = 4;

/// Levels of nesting in a JSON document.
pub const NESTING: usize = 4096;

/// Processes in one sandbox report.
pub const REPORT_PROCESSES: usize = 100_000;

/// Events that are held in order to sort them by time.
pub const SORTED_EVENTS: usize = 20_000_000;

/// Records in an emulator's report. By default Speakeasy stops after 10,000 calls.
pub const EMULATED_EVENTS: usize = 1_000_000;

/// Bytes of a program whose opcodes are read.
pub const PROGRAM_BYTES: u64 = 1 << 30;

/// Bytes of its code that are decoded in search of the first opcodes.
pub const DECODED_BYTES: usize = 1 << 20;
