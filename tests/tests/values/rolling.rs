//! Older and newer code take turns on one thread.

use crate::*;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Random(u64);

impl Default for Random {
    fn default() -> Self {
        Self(fastrand::u64(..))
    }
}

release!(old { pub text: String, pub customer: Customer }
    #[derive(Debug, Default, Serialize, Deserialize)]
    pub struct Customer { pub name: String }
);
release!(new {
    pub text: String,
    pub customer: Customer,
    pub token: Random,
    #[reducer(append)] pub tags: Vec<u8>,
    #[state(per_run)] pub budget: u8,
}
    #[derive(Debug, Default, Serialize, Deserialize)]
    pub struct Customer { pub name: String, #[serde(default)] pub visits: u8 }
);
release!(renamed { #[serde(alias = "text")] pub words: String, pub customer: old::Customer });

/// Writes enough that whole states are stored.
macro_rules! churn {
    ($release:ident, $storage:expr) => {
        let before = records($storage).len();
        for _ in 0..6 {
            let update = $release::Case::update().text("x".repeat(9000));
            $release::on($storage).thread("t").run(update).await.unwrap();
        }
        assert!(records($storage)[before..].iter().any(|&size| size > 18_000));
    };
}

#[tokio::test]
async fn a_field_that_nothing_has_written_stops_no_older_code_and_keeps_its_value() {
    for made_by_the_newer_code in [false, true] {
        let storage = storage();
        let (older, newer) = (old::on(&storage).thread("t"), new::on(&storage).thread("t"));
        if !made_by_the_newer_code {
            let ada = old::Customer { name: "Ada".into() };
            older.run(old::Case::update().customer(ada)).await.unwrap();
        }
        let token = newer.run(new::Case::update()).await.unwrap().done().unwrap().token;
        state(&older).await;

        churn!(new, &storage);
        state(&older).await;
        newer.prune(1).await.unwrap();
        state(&older.fork(older.snapshot().await.unwrap().unwrap().step, "fork").await.unwrap())
            .await;
        churn!(old, &storage);
        assert_eq!(state(&newer).await.token, token);
        assert_eq!(state(&newer).await.customer.name.is_empty(), made_by_the_newer_code);
    }
}

#[tokio::test]
async fn taking_turns_stores_no_whole_state() {
    let storage = storage();
    let (older, newer) = (old::on(&storage).thread("t"), new::on(&storage).thread("t"));
    let ada = old::Customer { name: "a".repeat(9000) };
    older.run(old::Case::update().customer(ada)).await.unwrap();
    for _ in 0..5 {
        newer.run(new::Case::update()).await.unwrap();
        older.run(old::Case::update()).await.unwrap();
    }
    assert_eq!(records(&storage).iter().filter(|&&size| size > 9000).count(), 2);
}

#[tokio::test]
async fn once_it_is_written_older_code_refuses_it() {
    let visited = new::Customer { name: String::new(), visits: 1 };
    let update = new::CaseUpdate::default;
    for (update, name) in [
        (update().token(Random(1)), "`token`"),
        (update().tags([1]), "`tags`"),
        (update().customer(visited), "`customer.visits`"),
    ] {
        let storage = storage();
        old::on(&storage).thread("t").run(old::Case::update()).await.unwrap();
        let newer = new::on(&storage).thread("t");
        newer.run(new::Case::update()).await.unwrap();
        newer.run(update).await.unwrap();
        strands(old::on(&storage), name).await;
        newer.prune(1).await.unwrap();
        strands(old::on(&storage), name).await;
        churn!(new, &storage);
        strands(old::on(&storage), name).await;
    }
}

#[tokio::test]
async fn a_default_within_a_value_stays_unwritten_when_the_rest_of_it_changes() {
    let storage = storage();
    let (older, newer) = (old::on(&storage).thread("t"), new::on(&storage).thread("t"));
    older.run(old::Case::update()).await.unwrap();
    for name in ["Ada", "Grace"] {
        let customer = new::Customer { name: name.into(), ..state(&newer).await.customer };
        newer.run(new::Case::update().customer(customer)).await.unwrap();
        assert_eq!(state(&older).await.customer.name, name);
    }
}

#[tokio::test]
async fn a_reset_leaves_a_field_unwritten_again() {
    let storage = storage();
    let newer = new::on(&storage).thread("t");
    for _ in 0..2 {
        newer.run(new::Case::update().budget(3)).await.unwrap();
        strands(old::on(&storage), "`budget`").await;
        newer.run(new::Case::update()).await.unwrap();
        assert!(old::on(&storage).verify().await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn what_older_code_writes_wins_over_a_default_under_the_new_name() {
    let storage = storage();
    let newer = renamed::on(&storage).thread("t");
    newer.run(renamed::Case::update()).await.unwrap();
    old::on(&storage).thread("t").run(old::Case::update().text("kept")).await.unwrap();
    newer.run(renamed::Case::update()).await.unwrap();
    assert_eq!(state(&newer).await.words, "kept");
}

async fn wait<S: State>(_: &S, cx: &Ctx) -> Result<S::Update> {
    cx.interrupt::<()>("go on", "?").await?;
    Ok(Default::default())
}

async fn delegate(state: &new::Case, cx: &Ctx) -> Result<new::CaseUpdate> {
    cx.subgraph("child", NewChild::new(), Tagged { tags: state.tags.clone() }).await?;
    Ok(new::Case::update())
}

#[derive(State, Default)]
struct Tagged {
    tags: Vec<u8>,
}

graph! { NewChild<Tagged> { START -> wait -> END; } }
graph! { #[alias(NewChild)] OldChild<old::Case> { START -> wait -> END; } }
graph! { NewParent<new::Case> { START -> delegate -> END; } }
graph! { #[alias(NewParent)] OldParent<new::Case> { START -> delegate; #[subgraph(OldChild)] delegate -> END; } }

#[tokio::test]
async fn what_a_subgraph_is_given_counts_as_written() {
    for tags in [vec![], vec![1]] {
        let storage = storage();
        let thread = NewParent::new().checkpointer(storage.clone()).thread("t");
        thread.run(new::Case::update().tags(tags.clone())).await.unwrap();
        let stranded = OldParent::new().checkpointer(storage).verify().await.unwrap();
        assert_eq!(stranded.len(), tags.len());
    }
}
