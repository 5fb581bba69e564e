//! `forestall serve`

use std::net::ToSocketAddrs;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::value_parser;
use forestall_detect::Scanner;

use crate::options::{DetectorArgs, checked_token};
use crate::server::{self, Options};

/// Serve a page on which to drop a trace, and an HTTP API
///
/// `POST /v1/scan` takes a trace as its body and answers with what `scan --format json` prints. There are
/// also `GET /healthz` and, for Prometheus, `GET /metrics`. The server speaks plain HTTP: beyond this
/// machine, put it behind a proxy with TLS.
#[derive(clap::Args)]
pub struct Args {
    /// The address and port. Any but a loopback address needs a token; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8440")]
    listen: String,
    /// What clients must send as `Authorization: Bearer TOKEN`. Prefer the variable, which `ps` does not show
    #[arg(long, env = "FORESTALL_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    token: Option<String>,
    /// The largest body, in mebibytes
    #[arg(long, value_name = "MIB", default_value_t = 512, value_parser = value_parser!(u64).range(1..=65536))]
    max_body: u64,
    /// Scans to run at once; other uploads wait [default: one a core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    detector: DetectorArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let address = args
        .listen
        .to_socket_addrs()
        .ok()
        .and_then(|addresses| addresses.min_by_key(|address| address.is_ipv6()));
    let address = address.with_context(|| {
        format!("--listen takes an address and a port, as in 127.0.0.1:8440, not {:?}", args.listen)
    })?;
    let token = checked_token(args.token)?;
    ensure!(
        address.ip().is_loopback() || token.is_some(),
        "{address} can be reached from other machines, so it needs a token: set FORESTALL_TOKEN"
    );
    let scans = args.threads.map_or_else(rayon::current_num_threads, NonZeroUsize::get);
    let scanner = Scanner { settings: args.detector.settings()?, ..Scanner::default() };
    let router = server::router(Options { scanner, token, max_body_bytes: args.max_body << 20, scans });

    // The allocator keeps what each thread has freed, so scans are held to as few threads as can run.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().max_blocking_threads(scans).enable_all().build()?;
    runtime.block_on(async {
        let listener = server::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        eprintln!("listening on http://{}", listener.local_addr()?);
        tokio::select! {
            () = server::serve(listener, router) => {}
            stopped = stop_signal() => stopped?,
        }
        anyhow::Ok(())
    })?;
    // Nothing is stored, so scans that nobody will hear of need not finish.
    runtime.shutdown_background();
    Ok(ExitCode::SUCCESS)
}

/// The first process of a container is not ended by a signal that it does not handle.
async fn stop_signal() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            interrupted = tokio::signal::ctrl_c() => interrupted,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}
