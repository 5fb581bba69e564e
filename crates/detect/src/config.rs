//! The TOML file that `scan`, `watch` and `guard` share.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::Policy;

/// An administrator's settings. A misspelled key is an error, so that it cannot silently do nothing.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Globs of paths whose changes are ignored.
    pub exclude: Vec<String>,
    /// Trusted programs: the SHA-256 of an executable, or the absolute path of one to hash now.
    pub trust: Vec<String>,
    /// A program and its arguments, which the guard runs with each incident's finding on standard input.
    pub on_incident: Vec<String>,
    /// The limits of the guard's vault.
    pub vault: VaultLimits,
}

/// How much the guard's vault may hold, and for how long. A megabyte is 2²⁰ bytes.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VaultLimits {
    max_size_mb: u32,
    max_file_mb: u32,
    max_age_hours: u32,
    reserve_mb: Option<u32>,
}

impl Default for VaultLimits {
    fn default() -> VaultLimits {
        VaultLimits { max_size_mb: 20 << 10, max_file_mb: 4 << 10, max_age_hours: 72, reserve_mb: None }
    }
}

impl VaultLimits {
    /// The most bytes that it may take.
    pub fn max_size(&self) -> u64 {
        u64::from(self.max_size_mb) << 20
    }

    /// The largest file that is copied, in bytes.
    pub fn max_file(&self) -> u64 {
        u64::from(self.max_file_mb) << 20
    }

    /// How long a copy is kept that belongs to no open incident.
    pub fn max_age(&self) -> Duration {
        Duration::from_hours(self.max_age_hours.into())
    }

    /// The bytes that are left free on a disk of this size: by default a twentieth, up to a gigabyte.
    pub fn reserve(&self, disk: u64) -> u64 {
        self.reserve_mb.map_or((disk / 20).min(1 << 30), |megabytes| u64::from(megabytes) << 20)
    }
}

/// Why a configuration cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// The file, or a trusted executable, cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file is not the TOML that is expected.
    #[error("{0}")]
    Syntax(#[from] toml::de::Error),
    /// An exclusion is not a valid glob.
    #[error("cannot exclude `{0}`: {1}")]
    Exclusion(String, glob::PatternError),
    /// A program is given by name, which anything can take.
    #[error("cannot trust `{0}`: give the executable's absolute path or its SHA-256, not a name")]
    Trust(String),
}

impl Config {
    /// Reads a configuration file.
    pub fn load(path: &Path) -> Result<Config, ConfigError> {
        Ok(toml::from_slice(&read(path)?)?)
    }

    /// The exclusions and trusted programs, with each executable hashed as it is now.
    pub fn policy(&self) -> Result<Policy, ConfigError> {
        let mut policy = Policy::default();
        for glob in &self.exclude {
            policy.exclude(glob).map_err(|cause| ConfigError::Exclusion(glob.clone(), cause))?;
        }
        for program in &self.trust {
            if program.len() == 64 && program.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                policy.trust(program);
            } else if Path::new(program).is_absolute() {
                let digest = Sha256::digest(read(Path::new(program))?);
                policy.trust(&hex::encode(digest));
            } else {
                return Err(ConfigError::Trust(program.clone()));
            }
        }
        Ok(policy)
    }
}

fn read(path: &Path) -> Result<Vec<u8>, ConfigError> {
    fs::read(path).map_err(|cause| ConfigError::Unreadable { path: path.to_owned(), cause })
}
