use crate::*;
use agentflow::Phase;
use futures_util::StreamExt;
use std::time::Duration;

async fn speak(state: &Trail, n: &u32, cx: &Cx) -> Result<Adds> {
    for token in 0..state.items {
        cx.emit(&token).await;
    }
    cx.deps().run(format!("{n} try {}", cx.attempt()))?;
    saw(n)
}

async fn close(_: &Trail, cx: &Cx) -> Result<Adds> {
    cx.deps().run("close")?;
    saw("close")
}

graph! {
    Speaking<Trail, Probe> {
        START -> [speak(7), speak(8)];
        #[retry(1)] #[timeout(Duration::from_secs(1))]
        speak(u32) -> close;
        close -> END;
    }
}

async fn events(switches: &[&str], mode: StreamMode<Trail>) -> Vec<String> {
    let run = Speaking::new(Probe::default().switch(switches).clone()).run(with_items(1));
    let line = |event: Result<Event<Trail>, agentflow::Error>| {
        let origin = event.as_ref().ok().and_then(Event::origin);
        let origin =
            origin.map(|it| format!("{}/{}/{} ", it.step, it.node, it.task)).unwrap_or_default();
        match event {
            Ok(Event::Update { update, .. }) => format!("{origin}{:?}", update.seen.unwrap()),
            Ok(Event::Values { step, state }) => format!("{step} total {}", state.total),
            Ok(Event::Task { phase: Phase::Retrying { error, .. }, .. }) => {
                format!("{origin}retry: {error}")
            }
            Ok(Event::Task { phase, .. }) => format!("{origin}{phase:?}"),
            Ok(Event::Custom { value, .. }) => format!("{origin}emit {value:?}"),
            Ok(Event::Done(state)) => format!("done {}", state.total),
            Ok(other) => format!("{other:?}"),
            Err(error) => error.to_string(),
        }
    };
    run.stream(mode).await.unwrap().map(line).collect().await
}

#[tokio::test(start_paused = true)]
async fn each_mode_gives_its_own_events_and_then_the_outcome() {
    let updates = [r#"1/speak/0 ["7"]"#, r#"1/speak/1 ["8"]"#, r#"2/close/0 ["close"]"#, "done 3"];
    assert_eq!(events(&[], StreamMode::default()).await, updates);
    assert_eq!(events(&[], StreamMode::VALUES).await, ["1 total 2", "2 total 3", "done 3"]);
    assert_eq!(
        events(&[], StreamMode::CUSTOM | StreamMode::VALUES).await,
        ["1/speak/0 emit 0", "1/speak/1 emit 0", "1 total 2", "2 total 3", "done 3"]
    );
    assert_eq!(
        events(&["fail 7 try 1", "fail close"], StreamMode::TASKS).await,
        [
            "1/speak/0 Started",
            "1/speak/0 retry: 7 try 1 failed",
            "1/speak/1 Started",
            "1/speak/1 Finished",
            "1/speak/0 Finished",
            "2/close/0 Started",
            r#"2/close/0 Failed { error: "close failed" }"#,
            "step 2, node `close`: close failed",
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn no_update_of_a_failed_step_is_streamed() {
    let events =
        events(&["fail 8 try 1", "fail 8 try 2"], StreamMode::UPDATES | StreamMode::VALUES).await;
    assert_eq!(events, ["step 1, node `speak`, item 8: 8 try 2 failed"]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_slows_the_run_loses_nothing_and_trips_no_timeout() {
    let probe = Probe::default();
    let run = Speaking::new(probe.clone()).run(with_items(100)).timeout(Duration::from_secs(2));
    let mut events = run.stream(StreamMode::CUSTOM).await.unwrap();
    let mut tokens = [Vec::new(), Vec::new()];
    while let Event::Custom { origin, value } = events.next().await.unwrap().unwrap() {
        tokens[origin.task].push(value.decode::<u32>().unwrap());
        tokio::time::sleep(Duration::from_millis(1500)).await;
        assert!(tokens[0].len() + tokens[1].len() > 50 || probe.marks().is_empty());
    }
    assert_eq!(tokens, [Vec::from_iter(0..100), Vec::from_iter(0..100)]);
    assert_eq!(probe.marks(), ["7 try 1", "8 try 1", "close"]);
    assert!(events.next().await.is_none());
}

#[tokio::test]
async fn events_serialize() {
    let mode = StreamMode::UPDATES | StreamMode::CUSTOM;
    let events = Speaking::new(Probe::default()).run(with_items(1)).stream(mode).await.unwrap();
    let json: Vec<_> =
        events.map(|event| serde_json::to_string(&event.unwrap()).unwrap()).collect().await;
    let origin = r#""origin":{"step":1,"node":"speak","task":0,"path":[]}"#;
    assert_eq!(json[0], format!(r#"{{"custom":{{{origin},"value":0}}}}"#));
    assert_eq!(
        json[2],
        format!(r#"{{"update":{{{origin},"update":{{"seen":["7"],"total":1}}}}}}"#)
    );
}

struct Untouchable;

impl Serialize for Untouchable {
    fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        panic!("nobody asked for this event")
    }
}

#[derive(State)]
struct NotClone {
    value: Untouchable,
}

async fn quiet(state: &NotClone, cx: &Ctx) -> Result<NotCloneUpdate> {
    cx.emit(&state.value).await;
    Ok(NotClone::update())
}

graph! {
    Quiet<NotClone> {
        START -> quiet -> END;
    }
}

#[tokio::test]
async fn events_that_nobody_asked_for_are_never_built_and_need_no_clone() {
    let events =
        Quiet::new().run(NotClone { value: Untouchable }).stream(StreamMode::TASKS).await.unwrap();
    assert_eq!(events.map(|event| event.is_ok()).collect::<Vec<_>>().await, [true; 3]);
}

async fn garble(_: &Trail, cx: &Ctx) -> Result<Adds> {
    // Serde has no form for a time before 1970.
    cx.emit(&(std::time::UNIX_EPOCH - Duration::from_secs(1))).await;
    saw("garbled")
}

graph! { Garbling<Trail> { START -> garble -> END; } }

#[tokio::test]
async fn an_event_that_cannot_be_serialized_says_so_and_the_run_goes_on() {
    let events = Garbling::new().run(Trail::default()).stream(StreamMode::CUSTOM).await.unwrap();
    let events: Vec<_> = events.map(Result::unwrap).collect().await;
    let [Event::Custom { value, .. }, Event::Done(state)] = &events[..] else { panic!() };
    assert!(value.decode::<String>().unwrap().contains("cannot be serialized"));
    assert_eq!(state.seen, ["garbled"]);
}
