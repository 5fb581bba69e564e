//! The web page and the HTTP API.

mod access;
mod connections;
mod metrics;
mod scan;
mod upload;

use std::sync::Arc;

pub use access::names_loopback;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
pub use connections::{bind, serve};
use forestall_detect::Scanner;
use metrics::Metrics;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::html;

/// What the server judges with and allows.
pub struct Options {
    pub scanner: Scanner,
    /// What clients must present. Without one, only this machine is served.
    pub token: Option<String>,
    pub max_body_bytes: u64,
    /// Scans that run at once. Other uploads wait.
    pub scans: usize,
}

struct Server {
    options: Options,
    scanning: Arc<Semaphore>,
    /// A permit for each kibibyte of disk that waiting uploads may take.
    spool: Arc<Semaphore>,
    /// The same for memory.
    memory: Arc<Semaphore>,
    metrics: Metrics,
}

pub fn router(options: Options) -> Router {
    let server = Arc::new(Server {
        scanning: Semaphore::new(options.scans).into(),
        spool: Semaphore::new(upload::spool_permits(options.max_body_bytes)).into(),
        memory: Semaphore::new(upload::MEMORY_PERMITS).into(),
        metrics: Metrics::default(),
        options,
    });
    Router::new()
        .route("/v1/scan", post(scan::handle))
        .route("/metrics", get(metrics::handle))
        .route_layer(middleware::from_fn_with_state(server.clone(), access::require_token))
        .route("/", get(page))
        .route("/healthz", get(health))
        .fallback(async || {
            Refusal::new(StatusCode::NOT_FOUND, "there are /, /v1/scan, /healthz and /metrics")
        })
        .layer(middleware::from_fn_with_state(server.clone(), access::refuse_other_sites))
        .layer(middleware::map_response_with_state(server.clone(), finish))
        .with_state(server)
}

async fn page(State(server): State<Arc<Server>>) -> Html<String> {
    Html(html::upload::page(server.options.token.is_some()).into_string())
}

async fn health() -> Response {
    json_response(StatusCode::OK, json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")}))
}

/// Counts a response, and keeps browsers from framing, storing or reinterpreting it.
async fn finish(State(server): State<Arc<Server>>, mut response: Response) -> Response {
    server.metrics.answered(response.status());
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn json_response(status: StatusCode, body: serde_json::Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], format!("{body}\n")).into_response()
}

/// Why a request was not carried out.
struct Refusal {
    status: StatusCode,
    cause: String,
}

impl Refusal {
    fn new(status: StatusCode, cause: impl ToString) -> Refusal {
        Refusal { status, cause: cause.to_string() }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = json_response(self.status, json!({"error": crate::output::inert(&self.cause)}));
        response.headers_mut().extend(match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, HeaderValue::from_static("5"))),
            _ => None,
        });
        response
    }
}
