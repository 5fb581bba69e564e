//! `POST /v1/scan`

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use forestall_detect::Outcome;
use jiff::Timestamp;
use serde::Deserialize;

use super::upload::{self, Upload};
use super::{Refusal, Server};
use crate::html::triage::Triage;
use crate::output::{ocsf, write_json};

/// A small compressed dataset can have very many rows, and each gets a finding.
const MAX_ANSWER_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Ocsf,
    Html,
}

#[derive(Deserialize)]
pub(super) struct Parameters {
    #[serde(default)]
    format: Format,
    /// What findings give as their `source`.
    name: Option<String>,
}

pub(super) async fn handle(
    State(server): State<Arc<Server>>,
    parameters: Result<Query<Parameters>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let Query(parameters) =
        parameters.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error.body_text()))?;
    if headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
        let cause = "send the trace itself as the body, as `curl --data-binary @FILE` does, and not a form";
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause));
    }
    let _counted = server.metrics.in_flight();
    let upload = upload::receive(&server, body).await?;
    let turn = server.scanning.clone().acquire_owned().await;
    // The turn goes with the work, which runs to its end even if the client hangs up.
    let scanning = server.clone();
    let scanned = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        scan(&scanning, &parameters, upload)
    });
    scanned.await.map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the scan failed"))?
}

fn scan(
    server: &Server,
    Parameters { format, name }: &Parameters,
    mut upload: Upload,
) -> Result<Response, Refusal> {
    let started = Instant::now();
    let (mut lines, mut triage) = (Vec::new(), Triage::default());
    let (mut outcomes, mut is_judged) = (0, false);
    let name = name.as_deref().map_or("upload", |name| &name[..name.floor_char_boundary(255)]);
    let answered = server.options.scanner.stream_reader(name, upload.reader()?, |outcome| {
        server.metrics.judged(&outcome);
        outcomes += 1;
        is_judged |= outcome.is_ok();
        match format {
            Format::Html => triage.add(outcome),
            _ => write_line(&mut lines, &outcome, *format),
        }
        if lines.len() > MAX_ANSWER_BYTES { Err(()) } else { Ok(()) }
    });
    server.metrics.scanned(upload.bytes, started.elapsed());
    if outcomes == 0 {
        return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "the input has nothing to judge"));
    } else if answered.is_err() {
        let cause = "its findings are too many for one answer; send it in parts, or use `forestall scan`";
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, cause));
    }
    let (kind, body) = match format {
        Format::Html => ("text/html; charset=utf-8", triage.page().into_string().into_bytes()),
        _ if outcomes == 1 => ("application/json", lines),
        _ => ("application/x-ndjson", lines),
    };
    let status = if is_judged { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY };
    Ok((status, [(header::CONTENT_TYPE, kind)], body).into_response())
}

fn write_line(lines: &mut Vec<u8>, outcome: &Outcome, format: Format) {
    let written = match outcome {
        Ok(finding) if format == Format::Ocsf => write_json(lines, &ocsf::event(finding, Timestamp::now())),
        Ok(finding) => write_json(lines, finding),
        Err(failure) => write_json(lines, failure),
    };
    written.expect("a finding serialises, and memory takes every write");
}
