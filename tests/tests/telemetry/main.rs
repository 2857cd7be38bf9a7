//! Spans and metrics, through real subscribers and exporters.

use agentflow::{checkpoint::Memory, prelude::*};
use metrics_exporter_prometheus::PrometheusBuilder;
use std::{
    io::{Read, Write},
    sync::{Arc, Mutex},
};
use tracing::Instrument;
use tracing_subscriber::{fmt::format::FmtSpan, util::SubscriberInitExt};

#[derive(State, Default, Serialize, Deserialize)]
struct Secret {
    text: String,
}

async fn ask(state: &Secret, cx: &Ctx) -> Result<SecretUpdate> {
    tracing::info!("inside");
    if !cx.interrupt::<bool>("ok", &state.text).await? {
        return Err(format!("{} was refused", state.text).into());
    }
    std::future::pending().await
}

async fn delegate(state: &Secret, cx: &Ctx) -> Result<SecretUpdate> {
    let child = cx.subgraph("child", Child::new(), Secret { text: state.text.clone() }).await?;
    Ok(Secret::update().text(child.text))
}

async fn copy(state: &Secret, _: &Ctx) -> Result<SecretUpdate> {
    Ok(Secret::update().text(&state.text))
}

graph! { Child<Secret> { START -> ask; #[spawn] ask -> END; } }
graph! { Parent<Secret> { START -> copy -> delegate -> END; } }

/// `tracing` caches who listens for the whole process, so a run without a subscriber must not
/// meet one with.
static ALONE: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

#[derive(Clone, Default)]
struct Lines(Arc<Mutex<Vec<u8>>>);

impl Write for Lines {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Lines {
    /// What was logged since the last call, without the timings.
    fn take(&self) -> Vec<String> {
        let text = String::from_utf8(std::mem::take(&mut *self.0.lock().unwrap())).unwrap();
        text.lines().map(|line| line.split(" time.busy").next().unwrap().replace('"', "")).collect()
    }
}

#[tokio::test]
async fn spans_nest_through_streams_spawns_and_subgraphs_and_hold_no_contents() {
    let _alone = ALONE.lock().await;
    let lines = Lines::default();
    let writer = lines.clone();
    let logs = tracing_subscriber::fmt()
        .without_time()
        .with_level(false)
        .with_target(false)
        .with_ansi(false);
    let _guard =
        logs.with_span_events(FmtSpan::CLOSE).with_writer(move || writer.clone()).set_default();

    let thread = Parent::new().checkpointer(Memory::new()).thread("t-1");
    let run = thread.run(Secret::update().text("hunter2")).stream(StreamMode::NONE);
    let mut events = run.instrument(tracing::info_span!("request")).await.unwrap();
    let Some(Ok(Event::Paused(pause))) = events.next().await else { panic!("it did not pause") };
    let run = "request:run{graph=Parent thread=t-1}";
    let node = format!("{run}:step{{step=2}}:node{{node=delegate task=0}}");
    let first = lines.take();
    for expected in [
        format!("{run}:step{{step=1}}:node{{node=copy task=0 outcome=done}}: close"),
        format!("{run}:step{{step=1}}:commit{{outcome=done}}: close"),
        format!("{run}:step{{step=1 outcome=done}}: close"),
        format!(
            "{node}:run{{graph=Child thread=t-1}}:step{{step=1}}:node{{node=ask task=0}}: inside"
        ),
        "request:run{graph=Parent thread=t-1 outcome=paused}: close".to_owned(),
    ] {
        assert!(first.contains(&expected), "{expected} is not in {first:#?}");
    }

    thread.answer(&pause.questions[0].id, false).await.err().unwrap();
    let second = lines.take();
    assert_eq!(
        second.last().unwrap(),
        "run{graph=Parent thread=t-1 error=Node outcome=failed}: close"
    );
    assert!(![first, second].concat().concat().contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn metrics_count_by_graph_node_and_outcome_with_no_subscriber() {
    let _alone = ALONE.lock().await;
    let recorder = PrometheusBuilder::new().build_recorder();
    let _guard = metrics::set_default_local_recorder(&recorder);
    let thread = Parent::new().checkpointer(Memory::new()).thread("t-1");
    let pause = thread.run(Secret::update()).await.unwrap().paused().unwrap();
    let hanging = thread.answer(&pause.questions[0].id, true);
    assert!(tokio::time::timeout(std::time::Duration::from_secs(1), hanging).await.is_err());

    let text = recorder.handle().render();
    for expected in [
        r#"agentflow_runs_total{graph="Parent",outcome="paused"} 1"#,
        r#"agentflow_runs_total{graph="Parent",outcome="cancelled"} 1"#,
        r#"agentflow_steps_total{graph="Parent",outcome="done"} 1"#,
        r#"agentflow_tasks_total{graph="Child",node="ask",outcome="paused"} 1"#,
        r#"agentflow_task_seconds_count{graph="Parent",node="delegate"} 2"#,
        r#"agentflow_commit_seconds_count{graph="Parent"} 1"#,
    ] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
    assert!(!text.contains("t-1"));
}

#[test]
fn the_example_feeds_json_logs_a_collector_and_prometheus() {
    let collector = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    let mut example = agentflow_tests::example("telemetry");
    example.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint).env("NO_PROXY", "127.0.0.1");
    let received = std::thread::spawn(move || {
        let (mut socket, mut request) = (collector.accept().unwrap().0, Vec::new());
        // The run's span ends last, and alone has the thread's id.
        while !String::from_utf8_lossy(&request).contains("basket-1") {
            let mut part = [0; 65536];
            let len = socket.read(&mut part).unwrap();
            assert!(len > 0, "the request ended early");
            request.extend(&part[..len]);
        }
        socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
        _ = socket.read_to_end(&mut request);
        String::from_utf8_lossy(&request).into_owned()
    });
    let output = example.output().unwrap();
    let (metrics, logs) =
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert!(output.status.success(), "{logs}");
    assert!(
        metrics.contains(r#"agentflow_retries_total{graph="Shopper",node="quote"} 1"#),
        "{metrics}"
    );
    let logs: Vec<serde_json::Value> =
        logs.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        logs.iter()
            .any(|line| line["fields"]["message"] == "got a quote"
                && line["span"]["node"] == "quote")
    );
    let request = received.join().unwrap();
    assert!(request.starts_with("POST /v1/traces") && request.contains("commit"), "{request}");
}
