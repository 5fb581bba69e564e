//! Accepts a bounded number of connections, each with a bounded buffer and little time to dawdle.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio::time::timeout;

/// Each may also hold its upload's file open, and a process is commonly allowed 1,024 in all.
const MAX_CONNECTIONS: usize = 400;
/// Further clients wait in the kernel's queue.
const BACKLOG: u32 = 2048;
const BUFFER_BYTES: usize = 128 << 10;
/// For a request's head, which also ends an idle connection.
const HEAD_TIME: Duration = Duration::from_secs(20);
/// Ends a connection whose client does not take its answers.
const LIFETIME: Duration = Duration::from_secs(3600);
const LINGER: Duration = Duration::from_secs(5);

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let another program take the port over.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves for ever.
pub async fn serve(mut listener: TcpListener, router: Router) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME).max_buf_size(BUFFER_BYTES);
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let (mut stream, _) = Listener::accept(&mut listener).await;
        let (http, service) = (http.clone(), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            // A connection's failure is its client's to report.
            let _ = timeout(LIFETIME, http.serve_connection(TokioIo::new(&mut stream), service)).await;
            // Closing on a client that is still sending would reset the connection, and lose it the refusal.
            let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
            drop(slot);
        });
    }
}
