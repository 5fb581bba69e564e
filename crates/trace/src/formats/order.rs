//! Puts a recording in time order. Exports list the newest first, or one channel after another.

use itertools::{Either, Itertools};

use super::stream::{Events, Pace};
use crate::tape::{self, Tape};
use crate::{Error, Event, Origin, limits};

/// About the memory that events may take before they are sorted and put on tape.
const RUN_BYTES: usize = 16 << 20;

/// What an event takes in memory besides its text.
const EVENT_BYTES: usize = 256;

/// A recording's events by time, followed by its errors. A live stream is left as it comes.
pub(super) fn by_time(events: Events<'_>, pace: Pace) -> Events<'_> {
    if pace == Pace::Live {
        return events;
    }
    let (mut sorter, mut bad_records, mut fatal) = (Sorter::default(), Tape::default(), None);
    for (event, count) in events.zip(1..) {
        match Error::within(count, limits::SORTED_EVENTS, "the number of events to sort (`watch` takes any)")
            .and(event)
        {
            Ok(event) => sorter.push(event),
            Err(Error::BadRecord { line, cause }) => bad_records.push(&(line, cause)),
            Err(error) => {
                fatal = Some(error);
                break;
            }
        }
    }
    let errors = bad_records.play().map(|(line, cause)| Error::BadRecord { line, cause }).chain(fatal);
    Box::new(sorter.finish().map(Ok).chain(errors.map(Err)))
}

/// Merges lazily, so that events are never held twice. Of equal times, the earlier timeline goes first.
pub(super) fn merge(timelines: Vec<impl Iterator<Item = Event>>) -> impl Iterator<Item = Event> {
    // Boxed, because the merge moves its timelines about.
    let ranked =
        timelines.into_iter().zip(0..).map(|(events, rank)| Box::new(events.map(move |event| (event, rank))));
    let goes_first = |a: &(Event, u32), b: &(Event, u32)| (a.0.time, a.1) < (b.0.time, b.1);
    ranked.kmerge_by(goes_first).map(|(event, _)| event)
}

/// A merge sort whose finished runs wait on tape.
#[derive(Default)]
struct Sorter {
    runs: Vec<Tape<Event>>,
    run: Vec<Event>,
    bytes: usize,
    time: Option<f64>,
    /// How many more steps went back in time than forward.
    backwards: i64,
}

impl Sorter {
    fn push(&mut self, event: Event) {
        if self.bytes > RUN_BYTES && event.origin == Origin::Record {
            let run = self.sorted_run();
            self.runs.push(run.into_iter().collect());
        }
        let time = event.time.or(self.time);
        if self.time.is_some() {
            self.backwards += i64::from(time < self.time) - i64::from(time > self.time);
        }
        self.time = time;
        self.bytes += EVENT_BYTES + tape::length(&event);
        self.run.push(Event { time, ..event });
    }

    fn sorted_run(&mut self) -> Vec<Event> {
        let mut run = std::mem::take(&mut self.run);
        self.bytes = 0;
        // Where the newest comes first, so does the later of two records with one time.
        if self.backwards > 0 {
            run.reverse();
            run.split_inclusive_mut(|event| event.origin == Origin::Record).for_each(<[Event]>::reverse);
        }
        run.sort_by(|a, b| a.time.partial_cmp(&b.time).expect("readers give finite times"));
        run
    }

    fn finish(mut self) -> impl Iterator<Item = Event> {
        let last = Either::Right(self.sorted_run().into_iter());
        let mut runs: Vec<_> =
            self.runs.into_iter().map(|run| Either::Left(run.play())).chain([last]).collect();
        if self.backwards > 0 {
            runs.reverse();
        }
        merge(runs)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Op;

    #[test]
    fn a_log_of_several_runs_is_sorted_whichever_way_it_goes() {
        let event =
            |count: u64| Event::operation(Arc::default(), Some((count / 7) as f64), Op::Lost { count });
        let counts = || 0..(3 * RUN_BYTES / EVENT_BYTES) as u64;
        for log in [Either::Left(counts()), Either::Right(counts().rev())] {
            let sorted = by_time(Box::new(log.map(event).map(Ok)), Pace::Recorded);
            assert!(sorted.map(Result::unwrap).eq(counts().map(event)));
        }
    }
}
