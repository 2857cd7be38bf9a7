//! A run in memory and a run that is reloaded at every step agree, or a step fails and says why.

use crate::{
    shapes::{Maker, Risk, Shape},
    *,
};
use fastrand::Rng;

#[derive(State, Clone, Debug, Default, PartialEq)]
struct Bag {
    seed: u64,
    risk: Risk,
    #[reducer(sum)]
    laps: u64,
    whole: Option<Option<Shape>>,
    #[reducer(append)]
    list: Vec<Shape>,
    #[reducer(merge)]
    map: HashMap<Option<Option<u8>>, Shape>,
    #[reducer(merge(append))]
    lists: BTreeMap<u8, Vec<Shape>>,
    #[reducer(append)]
    carried: Vec<Shape>,
}

impl Bag {
    fn maker(&self, salt: u64) -> Maker {
        Maker { rng: Rng::with_seed(self.seed * 1000 + self.laps * 10 + salt), risk: self.risk }
    }

    /// For the places whose code is generic, and so has no `PartialEq` at hand.
    fn plain_shape(&self, salt: u64) -> Shape {
        let risk = if self.risk == Risk::Twins { Risk::Sound } else { self.risk };
        Maker { risk, ..self.maker(salt) }.shape(2)
    }
}

/// Its update is held while `ask` waits, and so is read back too.
async fn write(state: &Bag, _: &Ctx) -> Result<Update![Bag: whole, list, map, lists]> {
    let mut maker = state.maker(0);
    let key = [None, Some(None), Some(Some(1))][maker.rng.usize(..3)];
    let update = Bag::update().list([maker.shape(3)]).map([(key, maker.shape(2))]);
    let whole = maker.rng.bool().then(|| maker.shape(2));
    Ok(update.lists([(maker.rng.u8(..2), vec![maker.shape(1)])]).whole(Some(whole)))
}

async fn ask(state: &Bag, item: &Shape, cx: &Ctx) -> Result<Update![Bag: carried]> {
    let result = cx.once("effect", async { Ok(state.plain_shape(2)) }).await?;
    if cx.thread_id().is_some() && state.laps == 1 {
        cx.interrupt::<()>("go on", item).await?;
    }
    Ok(Bag::update().carried([item.clone(), result]))
}

async fn lap(_: &Bag, _: &Ctx) -> Result<Update![Bag: laps]> {
    Ok(Bag::update().laps(1))
}

graph! {
    Filling<Bag> {
        START -> lap;
        lap -> if state.laps < 4 { [write, ask(state.plain_shape(1))] } else { END };
        write -> lap;
        ask(Shape) -> END;
    }
}

async fn reloaded(thread: &Thread<Filling>, input: BagUpdate) -> Result<Bag, agentflow::Error> {
    let steps = [FillingNode::Lap, FillingNode::Write];
    let mut outcome = thread.run(input).pause_before(steps).await?;
    while let Outcome::Paused(pause) = outcome {
        let run = match pause.questions.first() {
            Some(question) => thread.answer(&question.id, ()),
            None => thread.resume(),
        };
        outcome = run.pause_before(steps).await?;
    }
    Ok(state(thread).await)
}

#[tokio::test]
async fn a_run_in_memory_and_one_reloaded_at_every_step_agree() {
    for risk in [Risk::Sound, Risk::Lossy, Risk::Twins] {
        let mut refusals = 0;
        for seed in 0..100 {
            let input = BagUpdate::default().seed(seed).risk(risk);
            let thread = Filling::new().checkpointer(Memory::new()).thread("t");
            match reloaded(&thread, input.clone()).await {
                Ok(stored) => {
                    assert_eq!(stored, Filling::new().run(input).await.unwrap(), "seed {seed}");
                    thread.prune(1).await.unwrap();
                    assert_eq!(state(&thread).await, stored, "seed {seed}");
                }
                Err(error) => {
                    let names = ["`whole", "`list", "`map", "an item for `ask`", "of \"effect\""];
                    let is_named = names.iter().any(|name| error.to_string().contains(name));
                    assert!(risk != Risk::Sound && is_named, "seed {seed}: {error}");
                    assert_eq!(error.kind(), ErrorKind::Unstorable, "seed {seed}: {error}");
                    state(&thread).await;
                    refusals += 1;
                }
            }
        }
        assert!(risk == Risk::Sound || (10..95).contains(&refusals), "{risk:?}: {refusals}");
    }
}
