//! What must hold for any stream at all.

use forestall_detect::{Detector, Settings, Verdict};
use forestall_trace::{Change, Content, Coverage, Event, Op};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::stream::{RANDOM, Stream, TEXT, document, each};

/// Who acts, what it does, and to which of a few files, so that steps often meet.
type Step = (u32, u8, u32);

fn steps(operations: u8) -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec((2..8u32, 0..operations, 0..14u32), 0..200)
}

fn play(stream: &mut Stream, &(pid, operation, file): &Step) {
    let (path, other) = (document(file), format!("{}.x", document(file)));
    stream.child(pid, pid / 2);
    match operation {
        0 => stream.op("read", &path),
        1 => stream.op("list", &path),
        2 => stream.write(&format!("/tmp/{file}.log"), TEXT),
        3 => stream.add(serde_json::json!({"call": "NtDelayExecution"})),
        4 => stream.write(&path, RANDOM),
        5 => stream.op("create", &other).write(&other, RANDOM),
        6 => stream.op("delete", &path),
        7 => stream.rename(&path, &other),
        8 => stream.rename(&other, &path),
        9 => stream.op("create", &format!("{path}/note.txt")),
        _ => stream.exit(),
    };
}

/// More files than the tracker remembers come between the two halves of each deed.
#[test]
fn a_flood_of_harmless_work_does_not_hide_harm() {
    type Half = fn(&mut Stream, &str, &str);
    let write_copy: Half = |stream, path, copy| _ = stream.convert(path, copy, RANDOM);
    let attacks: [(Half, Half); 3] = [
        (write_copy, |stream, path, _| _ = stream.op("delete", path)),
        (write_copy, |stream, path, copy| _ = stream.rename(copy, path)),
        (
            |stream, path, copy| _ = stream.rename(path, copy),
            |stream, _, copy| _ = stream.write(copy, RANDOM),
        ),
    ];
    for (index, (first, second)) in attacks.into_iter().enumerate() {
        let play = |half: Half| each(3, |stream, path, _| half(stream, path, &format!("{path}.x"))).events();
        let process = play(first)[0].process.clone();
        let flood = (0..240_000).map(|number| {
            let (path, change) = (format!("/var/cache/{number}.txt"), Change::default());
            let op = match number % 4 {
                0 => Op::Create {
                    path: path + ".jpg",
                    change: Change { after: Some(Content::Dense), ..change },
                },
                1 => Op::Delete { path, change },
                _ => Op::Read { path },
            };
            Event::operation(process.clone(), None, op)
        });
        let mut detector = Detector::new(Settings::default(), "made-up", Coverage::FULL);
        play(first).into_iter().chain(flood).chain(play(second)).for_each(|event| _ = detector.push(&event));
        assert_eq!(detector.finish().verdict, Verdict::Ransomware, "attack {index}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_prefix_agrees_with_the_whole_up_to_its_end(steps in steps(11), cut in 0..200usize) {
        let mut whole = Stream::new();
        steps.iter().for_each(|step| play(&mut whole, step));
        let mut prefix = whole.clone();
        prefix.lines.truncate(cut);
        let (early, all) = (prefix.rises(), whole.rises());
        prop_assert_eq!(&early[..], &all[..early.len()]);
        prop_assert!(all[early.len()..].iter().all(|later| later.events > cut as u64));
        prop_assert!(prefix.finding().score <= whole.finding().score);
    }

    #[test]
    fn harmless_padding_does_not_hide_harm(padding in prop::collection::vec(steps(4), 3)) {
        let mut stream = Stream::new();
        for (number, steps) in (0..).zip(&padding) {
            let (path, copy) = (document(number), format!("{}.x", document(number)));
            stream.child(5, 2).convert(&path, &copy, RANDOM);
            steps.iter().for_each(|step| play(&mut stream, step));
            stream.child(5, 2).op("delete", &path);
        }
        prop_assert_eq!(stream.finding().verdict, Verdict::Ransomware);
    }
}
