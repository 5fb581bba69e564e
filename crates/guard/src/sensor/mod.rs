//! What the kernel tells: who opens what, what becomes of names, and who descends from whom.

mod arrivals;
pub(crate) mod folders;
pub(crate) mod fuse;
pub(crate) mod gate;
pub(crate) mod processes;
pub(crate) mod procfs;
pub(crate) mod roles;
pub(crate) mod volumes;
