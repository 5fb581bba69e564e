//! The `forestall` command, run as users run it.

mod browser;
mod call_model;
mod corpus;
mod forecast;
#[cfg(target_os = "linux")]
mod limits;
mod logs;
mod manual;
mod networks;
mod ocsf;
mod old_files;
mod pages;
mod program;
mod real_reports;
mod real_tables;
mod scan;
mod serve;
mod stories;
mod submit;
mod training;
mod watch;
