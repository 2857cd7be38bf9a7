use crate::*;
use agentflow::{AskedAgain, Payload, Question};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap, HashSet};

plain_nodes!(quick, quicker, merge);

async fn approve(state: &Job, cx: &Cx) -> Result<Update![Job: seen, laps]> {
    cx.deps().run("approve")?;
    let ok: bool = cx.interrupt("publish", &state.topic).await?;
    Ok(Job::update().seen([ok.to_string()]).laps(1))
}

graph! {
    pub Review<Job, Probe> {
        START -> [quicker, slow];
        quicker -> merge;
        slow = crate::questions::wind_up -> [approve, quick];
        approve -> merge;
        quick -> merge;
        #[join]
        merge -> if state.laps < 2 { [quicker, slow] } else { END };
    }
}

pub async fn wind_up(_: &Job, _: &Cx) -> Result<Sees> {
    Ok(Job::update())
}

fn only(pause: Pause) -> Question {
    <[Question; 1]>::try_from(pause.questions).map(|[question]| question).unwrap()
}

#[tokio::test]
async fn finished_branches_wait_out_a_pause_and_the_join_runs_once_a_lap() {
    let (probe, memory) = (Probe::default(), Memory::new());
    let restart = || Review::new(probe.clone()).checkpointer(memory.clone()).thread("t");
    let first = only(paused(restart().run(Job::update().topic("tides")).await));
    assert_eq!(
        (&*first.key, &*first.expects, first.payload.decode().unwrap()),
        ("publish", "bool", "tides".to_owned())
    );
    let snapshot = now(&restart()).await;
    assert_eq!((snapshot.status, &snapshot.questions[..]), (Status::Paused, &[first.clone()][..]));
    assert_eq!(snapshot.state.seen, ["quicker"], "what `quick` wrote is held, not shown");

    let second = only(paused(restart().answer(&first.id, true).await));
    refused(restart().answer(&first.id, true).await, ErrorKind::NotOpen, &first.id);
    let state = done(restart().answer(&second.id, false).await);
    assert_eq!(
        state.seen,
        ["quicker", "true", "quick", "merge", "quicker", "false", "quick", "merge"]
    );
    assert_eq!(["quicker", "quick", "merge"].map(|node| probe.count(node)), [2, 2, 2]);

    // Nothing that arrived at the join is left over for the next run.
    assert_eq!(paused(restart().run(Job::update()).await).questions.len(), 1);
    assert_eq!(probe.count("merge"), 2);
}

#[tokio::test]
async fn new_input_is_refused_and_an_edit_keeps_what_was_to_run() {
    let (probe, thread) = thread_of(Review::new);
    let question = only(paused(thread.run(Job::update()).await));
    let before = now(&thread).await;
    refused(
        thread.run(Job::update().topic("new")).await,
        ErrorKind::Unfinished,
        "`resume` or `answer`, or drop that run with `abandon`",
    );
    assert_eq!(now(&thread).await, before);

    thread.update(Job::update().laps(1)).await.unwrap();
    let after = now(&thread).await;
    assert_eq!(
        (after.next, after.questions, after.status),
        (before.next, before.questions, Status::Paused)
    );
    assert_eq!(
        done(thread.answer(&question.id, true).await).seen,
        ["quicker", "true", "quick", "merge"]
    );
    assert_eq!(probe.count("quick"), 2, "the edit discards its held update");
}

#[tokio::test]
async fn an_answer_of_the_wrong_type_is_refused_and_the_question_stays_open() {
    let (_, thread) = thread_of(Review::new);
    let question = only(paused(thread.run(Job::update().laps(1)).await));
    refused(
        thread.answer(&question.id, "yes").await,
        ErrorKind::WrongType,
        "\"publish\" takes a `bool`",
    );
    assert_eq!(now(&thread).await.questions, std::slice::from_ref(&question));

    // One that is only submitted is checked when its node runs.
    thread.answer(&question.id, "yes").submit().await.unwrap();
    refused(thread.wake().await, ErrorKind::WrongType, "is still open");
    let again = &now(&thread).await.questions[0];
    assert!(again.id == question.id && matches!(again.asked_again, Some(AskedAgain::WrongType(_))));
    assert_eq!(done(thread.answer(&question.id, true).await).laps, 2);
}

#[tokio::test]
async fn an_answer_holds_only_for_the_payload_that_was_shown() {
    let (_, thread) = thread_of(Review::new);
    let shown = only(paused(thread.run(Job::update().topic("pay 5").laps(1)).await));
    thread.update(Job::update().topic("pay 500")).await.unwrap();
    let again = only(paused(thread.answer(&shown.id, true).await));
    assert_eq!(again.asked_again, Some(AskedAgain::PayloadChanged));
    assert_eq!(again.payload.decode::<String>().unwrap(), "pay 500");
    assert_eq!(only(paused(thread.resume().await)), again);
    assert_eq!(done(thread.answer(&again.id, false).await).seen[1], "false");
}

async fn shuffled(_: &Job, cx: &Cx) -> Result<Sees> {
    let mut list = vec![1, 2];
    if cx.deps().is_on("swap") {
        list.reverse();
    }
    let sets: HashMap<u32, HashSet<u32>> = (0..20).map(|n| (n, (0..20).collect())).collect();
    saw(cx.interrupt::<bool>("ok", &(list, sets)).await?)
}

async fn tools(_: &Job, cx: &Cx) -> Result<Sees> {
    let mut tools = ["flag", "null", "map"];
    if cx.deps().is_on("swap") {
        tools.reverse();
    }
    let asks = tools
        .map(async |tool| Ok::<_, agentflow::Error>((tool, cx.interrupt("tool", tool).await?)));
    let answers = futures_util::future::join_all(asks).await.into_iter();
    let answers: BTreeMap<_, serde_json::Value> = answers.collect::<Result<_, _>>()?;
    saw(serde_json::to_string(&answers)?)
}

async fn insist(_: &Job, cx: &Cx) -> Result<Sees> {
    let mut asked = 1;
    while !cx.interrupt::<bool>("sure", "?").await? {
        asked += 1;
    }
    saw(asked)
}

async fn swallow(_: &Job, cx: &Cx) -> Result<Sees> {
    cx.deps().mark("swallow");
    let answer = cx.interrupt("ok", "?").await;
    if answer.is_err() && cx.deps().is_on("hang") {
        std::future::pending::<()>().await;
    }
    if answer.is_err() && cx.deps().is_on("fail") {
        return Err("some other error".into());
    }
    saw(answer.unwrap_or(true))
}

async fn each(_: &Job, n: &u32, cx: &Cx) -> Result<Sees> {
    cx.deps().mark(n);
    saw(cx.interrupt::<u32>("value", n).await?)
}

graph! {
    Asks<Job, Probe> {
        START -> match &*state.topic {
            "shuffled" => shuffled,
            "tools" => tools,
            "insist" => insist,
            "swallow" => swallow,
            _ => [each(0), each(1), each(2)],
        };
        shuffled -> END;
        tools -> END;
        insist -> END;
        #[retry(3)] #[timeout(std::time::Duration::from_secs(1))]
        swallow -> END;
        each(u32) -> END;
    }
}

#[tokio::test]
async fn payloads_compare_as_values_where_only_a_lists_order_counts() {
    let (probe, thread) = thread_of(Asks::new);
    let question = only(paused(thread.run(Job::update().topic("shuffled")).await));
    assert_eq!(done(thread.answer(&question.id, true).await).seen, ["true"]);

    let question = only(paused(thread.run(Job::update()).await));
    probe.switch(&["swap"]);
    let again = only(paused(thread.answer(&question.id, true).await));
    assert_eq!(again.asked_again, Some(AskedAgain::PayloadChanged));
}

#[tokio::test]
async fn tools_in_one_node_get_their_own_answers_though_their_order_flips() {
    let (probe, thread) = thread_of(Asks::new);
    let asked = paused(thread.run(Job::update().topic("tools")).await).questions;
    probe.switch(&["swap"]);
    assert_eq!(paused(thread.answer(&asked[1].id, ()).await).questions.len(), 2);
    let rest = [
        (&asked[0].id, Payload::new(&false)),
        (&asked[2].id, Payload::new(&BTreeMap::<u8, u8>::new())),
    ];
    let state = done(thread.answer_all(rest.map(|(id, answer)| (id, answer.unwrap()))).await);
    assert_eq!(state.seen, [r#"{"flag":false,"map":{},"null":null}"#]);
}

#[tokio::test]
async fn the_same_question_again_has_a_new_id() {
    let (_, thread) = thread_of(Asks::new);
    let first = only(paused(thread.run(Job::update().topic("insist")).await));
    let second = only(paused(thread.answer(&first.id, false).await));
    assert_eq!(second.asked_again, None);
    refused(thread.answer(&first.id, true).await, ErrorKind::NotOpen, "not open");
    assert_eq!(done(thread.answer(&second.id, true).await).seen, ["2"]);
}

#[tokio::test(start_paused = true)]
async fn swallowing_the_error_retries_and_timeouts_do_not_cancel_a_pause() {
    for switch in ["", "hang", "fail"] {
        let (probe, thread) = thread_of(Asks::new);
        probe.switch(&[switch]);
        let question = only(paused(thread.run(Job::update().topic("swallow")).await));
        assert_eq!(probe.count("swallow"), 1);
        assert_eq!(done(thread.answer(&question.id, false).await).seen, ["false"]);
    }
}

#[tokio::test]
async fn tasks_are_answered_in_any_order_and_only_the_answered_one_runs() {
    let (probe, thread) = thread_of(Asks::new);
    let asked = paused(thread.run(Job::update()).await).questions;
    refused(
        thread.answer_all([(&*asked[0].id, 1), ("nonsense", 1)]).await,
        ErrorKind::NotOpen,
        "nonsense",
    );
    refused(
        thread.answer_all([(&asked[0].id, 1), (&asked[0].id, 2)]).await,
        ErrorKind::NotOpen,
        "",
    );
    assert_eq!(paused(thread.answer(&asked[2].id, 12).await).questions, asked[..2]);
    paused(thread.answer(&asked[0].id, 10).await);
    assert_eq!(done(thread.answer(&asked[1].id, 11).await).seen, ["10", "11", "12"]);
    assert_eq!(probe.marks(), ["0", "1", "2", "2", "0", "1"]);
}

#[tokio::test]
async fn an_answer_outlives_a_failure_of_its_node() {
    let (probe, thread) = thread_of(Review::new);
    let question = only(paused(thread.run(Job::update().laps(1)).await));
    probe.switch(&["fail approve"]);
    refused(thread.answer(&question.id, true).await, ErrorKind::Node, "approve failed");
    probe.switch(&[]);
    assert_eq!((done(thread.resume().await).laps, probe.count("quick")), (2, 1));
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Verdict {
    Approve,
    Reject,
}

async fn judge(_: &Job, cx: &Cx) -> Result<Sees> {
    saw(format!("{:?}", cx.interrupt::<Verdict>("verdict", "?").await?))
}

graph! {
    Court<Job, Probe> {
        START -> judge -> END;
    }
}

#[tokio::test]
async fn a_number_is_not_taken_for_the_variant_in_that_place() {
    let (_, thread) = thread_of(Court::new);
    let question = only(paused(thread.run(Job::update()).await));
    refused(thread.answer(&question.id, 0).await, ErrorKind::WrongType, "by its name");
    assert_eq!(done(thread.answer(&question.id, Verdict::Reject).await).seen, ["Reject"]);
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Ruling {
    Fine { cents: u8 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Docket {
    verdicts: Vec<Option<Verdict>>,
    amount: u128,
    sentence: Result<(), (i128, f32)>,
}

async fn ask_for<T: serde::de::DeserializeOwned>(answer: impl Serialize) -> Option<T> {
    Ctx::test(()).with_answer("key", answer).interrupt("key", "?").await.ok()
}

#[tokio::test]
async fn an_answer_is_checked_at_every_depth() {
    let docket = |verdict: Value, amount: i64| json!({"verdicts": [null, verdict], "amount": amount, "sentence": {"Err": [-1, 2]}});
    assert_eq!(ask_for::<Docket>(docket(json!(0), 5)).await, None);
    assert_eq!(ask_for::<Docket>(docket(json!({"0": null}), 5)).await, None);
    assert_eq!(ask_for::<Docket>(docket(json!("Reject"), -5)).await, None);
    let mut expected =
        Docket { verdicts: vec![None, Some(Verdict::Reject)], amount: 5, sentence: Err((-1, 2.0)) };
    assert_eq!(ask_for(docket(json!("Reject"), 5)).await.as_ref(), Some(&expected));
    (expected.amount, expected.sentence) = (u128::MAX, Ok(()));
    assert_eq!(ask_for(&expected).await.as_ref(), Some(&expected));

    assert_eq!(ask_for::<Ruling>(json!({"kind": 0, "cents": 1})).await, None);
    assert_eq!(ask_for(json!({"kind": "Fine", "cents": 1})).await, Some(Ruling::Fine { cents: 1 }));
}

#[tokio::test]
async fn a_question_names_its_type_plainly_and_is_not_answered_by_its_key() {
    let cx = Ctx::test(());
    cx.interrupt::<Option<(Verdict, Vec<String>)>>("key", "?").await.unwrap_err();
    assert_eq!(cx.questions()[0].expects, "Option<(Verdict, Vec<String>)>");

    let (_, thread) = thread_of(Court::new);
    let question = only(paused(thread.run(Job::update()).await));
    refused(thread.answer("verdict", Verdict::Reject).await, ErrorKind::NotOpen, &question.id);
}

async fn confirm(_: &Job, item: &u8, cx: &Cx) -> Result<Sees> {
    let ok: bool = cx.interrupt("sure", item).await?;
    cx.deps().run("confirmed")?;
    saw(ok)
}

graph! { Confirming<Job, Probe> { START -> [confirm(1), confirm(2)]; confirm(u8) -> END; } }

#[tokio::test]
async fn superseding_input_drops_no_question_of_a_run_that_failed() {
    let (probe, thread) = thread_of(Confirming::new);
    let questions = paused(thread.run(Job::update()).await).questions;
    probe.switch(&["fail confirmed"]);
    thread.answer(&questions[0].id, true).await.unwrap_err();
    refused(thread.run(Job::update()).superseding().await, ErrorKind::Unfinished, "`answer`");
    assert_eq!(now(&thread).await.questions, questions[1..]);
}

#[tokio::test]
async fn a_map_takes_its_keys_as_json_spells_them() {
    type Nested = BTreeMap<i128, BTreeMap<bool, u8>>;
    let expected = Nested::from([(-1, BTreeMap::from([(true, 2)]))]);
    assert_eq!(ask_for(json!({"-1": {"true": 2}})).await.as_ref(), Some(&expected));
    assert_eq!(ask_for(&expected).await, Some(expected));
    assert_eq!(ask_for::<Nested>(json!({"one": {}})).await, None);
    assert_eq!(ask_for::<Nested>(json!({"1": {"true": "2"}})).await, None);
    assert_eq!(ask_for::<(u8, u8)>([1, 2, 3]).await, None);
}
