//! A model applied to one process, call by call.

use std::sync::{Arc, OnceLock};

use forestall_trace::Api;

use crate::model::Progress;
use crate::{Assessment, Error, MIN_CALLS, Model, Token};

/// The most calls that an explanation names.
const NAMED_CALLS: usize = 5;

/// The most calls whose removal is tried, which bounds what a trace can make an explanation cost.
const TRIED_CALLS: usize = 128;

/// Scores a process as its calls arrive, exactly as [`Model::assess`] scores the finished sequence.
pub struct Scorer {
    model: Arc<Model>,
    tokens: Vec<Token>,
    /// Each distinct call, as this process first spelled it.
    calls: Vec<(Token, Api)>,
    progress: Progress,
    /// The highest score, and the number of tokens behind it.
    peak: Option<(f32, usize)>,
    explanation: OnceLock<Vec<Api>>,
}

impl Scorer {
    /// Refuses a model that needs columns which a trace does not have.
    pub fn new(model: Arc<Model>) -> Result<Scorer, Error> {
        model.check_reads_traces()?;
        Ok(Scorer {
            model,
            tokens: vec![],
            calls: vec![],
            progress: Progress::default(),
            peak: None,
            explanation: OnceLock::new(),
        })
    }

    /// Takes the next call, and gives the model's opinion if that reaches a checkpoint.
    pub fn push(&mut self, call: &Api) -> Option<Assessment> {
        if self.tokens.len() == self.model.window() {
            return None;
        }
        let token = self.model.encoder.token(call)?;
        self.tokens.push(token);
        if self.calls.len() < TRIED_CALLS && self.calls.iter().all(|(seen, _)| *seen != token) {
            self.calls.push((token, call.clone()));
        }
        self.model
            .checkpoints
            .contains(self.tokens.len())
            .then(|| self.score(self.tokens.len() == self.model.window()))
    }

    /// The opinion at the end of the trace, unless too few calls are known or the window was full before.
    pub fn finish(&mut self) -> Option<Assessment> {
        (MIN_CALLS..self.model.window()).contains(&self.tokens.len()).then(|| self.score(true))
    }

    /// The calls without which the highest score so far falls most, strongest first.
    pub fn explain(&self) -> &[Api] {
        self.explanation.get_or_init(|| self.rank_calls())
    }

    fn rank_calls(&self) -> Vec<Api> {
        let Some((_, length)) = self.peak else { return Vec::new() };
        let (model, tokens) = (&self.model, &self.tokens[..length]);
        let tried: Vec<_> = self.calls.iter().filter(|(token, _)| tokens.contains(token)).collect();
        let mut inputs =
            model.encoder.leave_out(tokens, &tried.iter().map(|(token, _)| *token).collect::<Vec<_>>());
        inputs.push(model.encoder.encode_calls(tokens));
        let risks: Vec<f64> =
            model.classifier.estimates(&inputs).iter().map(|answer| model.risk(answer)).collect();
        let with_all = risks[tried.len()];
        let mut ranked: Vec<_> = risks.into_iter().zip(tried).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let drivers = ranked.iter().take_while(|(risk, _)| *risk < with_all).count().clamp(1, NAMED_CALLS);
        ranked.into_iter().take(drivers).map(|(_, (_, call))| call.clone()).collect()
    }

    fn score(&mut self, ended: bool) -> Assessment {
        let assessment = self.model.assessment(&self.model.classify(&self.tokens, ended, &mut self.progress));
        if self.peak.is_none_or(|(peak, _)| assessment.score > peak) {
            self.peak = Some((assessment.score, self.tokens.len()));
            self.explanation.take();
        }
        if ended {
            self.progress = Progress::default();
        }
        assessment
    }
}
