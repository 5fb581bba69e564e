//! When a process is scored, and how much an early score counts.

use serde::{Deserialize, Serialize};

/// A model has no opinion of a process in which it knows fewer calls than this.
pub const MIN_CALLS: usize = 20;

/// The numbers of known calls after which a process is scored. The last is the model's window.
///
/// Every look is another chance of a false alarm, and the early ones know least. So while more calls may
/// come, the odds of ransomware are discounted, as a clinical trial asks more of an early result. The
/// highest score counts, so odds that are then below even are discounted again: they would warn of nothing,
/// and only blur the order of the later, better scores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoints(Vec<Checkpoint>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Checkpoint {
    calls: usize,
    /// What the odds are multiplied by.
    discount: f32,
    /// Whether odds that are then below even are multiplied by it again.
    #[serde(default)]
    twice: bool,
}

impl Checkpoints {
    /// The longest window.
    pub const MAX_WINDOW: usize = 20_000;
    const MAX_COUNT: usize = 256;

    /// At 20, 35 and 50 calls, every 25 up to 125, then ever further apart, since each call adds less. The discount is
    /// the share of the window that has been read, to the power of `caution`.
    pub fn new(window: usize, caution: f32) -> Checkpoints {
        let window = window.clamp(MIN_CALLS, Self::MAX_WINDOW);
        let next = |&calls: &usize| Some(calls + (calls / 125 * 50).max(25));
        let before = [MIN_CALLS, 35]
            .into_iter()
            .chain(std::iter::successors(Some(50), next))
            .take_while(|&calls| calls < window);
        let discount = |calls| (calls as f32 / window as f32).powf(caution).max(f32::MIN_POSITIVE);
        Checkpoints(
            before
                .chain([window])
                .map(|calls| Checkpoint { calls, discount: discount(calls), twice: true })
                .collect(),
        )
    }

    /// Only at the end, or at the longest window. A model of a table has learned from whole runs alone.
    pub fn at_end() -> Checkpoints {
        Checkpoints(vec![Checkpoint { calls: Self::MAX_WINDOW, discount: 1.0, twice: false }])
    }

    /// Whether a process that is still running is scored at all.
    pub fn follow_a_run(&self) -> bool {
        self.0.len() > 1
    }

    /// The most calls that are read.
    pub fn window(&self) -> usize {
        self.0.last().map_or(0, |last| last.calls)
    }

    /// The lengths at which a finished process with this many known calls has been scored.
    pub fn within(&self, calls: usize) -> impl Iterator<Item = usize> {
        let end = calls.min(self.window());
        let before = self.0.iter().map(|checkpoint| checkpoint.calls).take_while(move |&calls| calls < end);
        before.chain((end >= MIN_CALLS).then_some(end))
    }

    pub(crate) fn contains(&self, calls: usize) -> bool {
        self.0.iter().any(|checkpoint| checkpoint.calls == calls)
    }

    /// What the odds of a process that goes on are multiplied by, given its probability of ransomware.
    pub(crate) fn discount(&self, calls: usize, risk: f64) -> f64 {
        let Some(checkpoint) = self.0.iter().find(|checkpoint| checkpoint.calls == calls) else { return 1.0 };
        let discount = f64::from(checkpoint.discount);
        if checkpoint.twice && risk * discount < 1.0 - risk { discount * discount } else { discount }
    }

    pub(crate) fn are_sound(&self) -> bool {
        let in_range = |&Checkpoint { calls, discount, .. }: &Checkpoint| {
            (MIN_CALLS..=Self::MAX_WINDOW).contains(&calls) && discount > 0.0 && discount <= 1.0
        };
        (1..=Self::MAX_COUNT).contains(&self.0.len())
            && self.0.is_sorted_by(|earlier, later| earlier.calls < later.calls)
            && self.0.iter().all(in_range)
    }
}

#[cfg(test)]
mod tests {
    use super::Checkpoints;

    #[test]
    fn a_process_is_scored_at_checkpoints_and_at_its_end() {
        let checkpoints = Checkpoints::new(200, 2.0);
        let within = |calls| checkpoints.within(calls).collect::<Vec<_>>();
        assert_eq!(within(19), [0; 0]);
        assert_eq!(within(20), [20]);
        assert_eq!(within(75), [20, 35, 50, 75]);
        assert_eq!(within(900), [20, 35, 50, 75, 100, 125, 175, 200]);
        let discounts =
            [(100, 0.9), (100, 0.7), (200, 0.7)].map(|(calls, risk)| checkpoints.discount(calls, risk));
        assert_eq!(discounts, [0.25, 0.0625, 1.0]);
    }
}
