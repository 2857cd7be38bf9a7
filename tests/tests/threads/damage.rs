//! A damaged log gives an error that names thread and step: never a panic or a wrong state.

use crate::{
    questions::Review,
    replay::{Churn, Kinds},
    *,
};
use agentflow::{
    App,
    checkpoint::{Checkpointer, Commit, Entry, Standing, Summary},
};
use fastrand::Rng;

/// The records of a thread "t", to be stored again with changes.
#[derive(Clone)]
struct Copy(Vec<Vec<u8>>, Summary);

impl Copy {
    async fn of<G: DurableGraph>(graph: G, input: <G::State as State>::Update) -> Self {
        let memory = Memory::new();
        let app = App::new(graph, memory.clone());
        app.thread("t").run(input).await.unwrap();
        let records = memory.read("t", 0..u64::MAX).await.unwrap();
        let summary = app.threads().await.unwrap().remove(0).summary;
        Self(records.into_iter().map(|entry| entry.bytes.to_vec()).collect(), summary)
    }

    async fn open<G: DurableGraph>(self, graph: G) -> Thread<G> {
        let memory = Memory::new();
        let mut commit = Commit::default();
        commit.entries =
            (0..).zip(self.0).map(|(seq, bytes)| Entry { seq, bytes: bytes.into() }).collect();
        commit.standing = Some(Standing::new(self.1.graph, self.1.status, self.1.since));
        commit.release = true;
        memory.claim("t").await.unwrap().claim.commit(&commit).await.unwrap();
        App::new(graph, memory).thread("t")
    }

    /// Makes the checksum right again, so that damage reaches the decoder behind it.
    fn reseal(&mut self, seq: usize) {
        if let Some((prefix, body)) = self.0[seq].split_at_mut_checked(9) {
            prefix[1..].copy_from_slice(
                &xxhash_rust::xxh3::xxh3_64_with_seed(body, seq as u64).to_le_bytes(),
            );
        }
    }
}

fn mangle(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.usize(..bytes.len());
    match rng.u8(..5) {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= 1 << rng.u8(..8),
        2 => bytes[at] = bytes[at].wrapping_add(rng.u8(1..)),
        // The header of a list, map, text or blob that claims four billion items.
        3 => {
            let claim = [[0xdd, 0xdf, 0xdb, 0xc6][rng.usize(..4)], 0xff, 0xff, 0xff, 0xfe];
            bytes.splice(at..bytes.len().min(at + 5), claim);
        }
        _ => bytes.insert(at, rng.u8(..)),
    }
}

async fn read_all<G: DurableGraph>(thread: &Thread<G>) -> Result<usize, agentflow::Error> {
    Ok(thread.history().try_collect::<Vec<_>>().await?.len())
}

#[tokio::test]
async fn any_damage_is_caught_and_placed() {
    let whole = Copy::of(Churn::new(), Kinds::update().tasks(30)).await;
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let (mut copy, seq) = (whole.clone(), rng.usize(..whole.0.len()));
        mangle(&mut copy.0[seq], &mut rng);
        let error = read_all(&copy.open(Churn::new()).await).await.unwrap_err();
        assert_eq!((error.thread(), error.step()), (Some("t"), Some(seq as u64)), "{error}");
    }
}

async fn fuzz<G: DurableGraph>(graph: G, input: <G::State as State>::Update) {
    let whole = Copy::of(graph.clone(), input).await;
    let (mut rng, mut errors) = (Rng::with_seed(2), 0);
    for _ in 0..2000 {
        let (mut copy, seq) = (whole.clone(), rng.usize(..whole.0.len()));
        mangle(&mut copy.0[seq], &mut rng);
        copy.reseal(seq);
        if let Err(error) = read_all(&copy.open(graph.clone()).await).await {
            assert!(error.thread().is_some() && error.step().is_some(), "{error}");
            errors += 1;
        }
    }
    assert!(errors > 1000, "{errors}");
}

#[tokio::test]
async fn the_decoder_behind_the_checksum_never_panics() {
    fuzz(Churn::new(), Kinds::update().tasks(34)).await;
    fuzz(Review::new(Probe::default()), Job::update()).await;
}

#[tokio::test]
async fn a_newer_format_a_swapped_record_and_a_deep_value_are_each_named() {
    let graph = || Review::new(Probe::default());
    let whole = Copy::of(graph(), Job::update().topic("x".repeat(60_000))).await;

    let mut newer = whole.clone();
    newer.0[1][0] = 3;
    refused(
        newer.open(graph()).await.resume().await,
        ErrorKind::Incompatible,
        "step 1: record 1 has format 3",
    );

    let mut swapped = whole.clone();
    swapped.0.swap(0, 1);
    refused(
        swapped.open(graph()).await.snapshot().await,
        ErrorKind::Corrupt,
        "record 0 is damaged",
    );

    // The topic becomes a list of a list of a list, 60,000 deep.
    let mut deep = whole;
    let text = deep.0[0].windows(4).rposition(|it| it == [0xda, 0xea, 0x60, b'x']).unwrap();
    deep.0[0][text..text + 60_002].fill(0x91);
    deep.reseal(0);
    refused(
        deep.open(graph()).await.snapshot().await,
        ErrorKind::Corrupt,
        "more than 128 levels deep",
    );
}
