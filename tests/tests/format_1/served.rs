//! The threads that a server made, over HTTP alone.

use agentflow::server::Server;
use agentflow_tests::{
    Probe,
    format_1::{Desk, Fixture},
    http::Client,
};
use serde_json::{Map, Value, json};
use std::time::Duration;
use tokio::{sync::oneshot, time::timeout};

const PATIENCE: Duration = Duration::from_secs(120);

pub async fn every_thread(fixture: &Fixture) {
    let recorded: Map<String, Value> =
        serde_json::from_str(&fixture.recorded("served.json")).unwrap();
    let probe = Probe::default();
    // The killed run is taken up at once. Held, it stands as it did when it was killed.
    probe.switch(&["hold"]);
    serving(fixture, &probe, async |client| {
        timeout(PATIENCE, probe.after("work")).await.expect("the killed run was not taken up");
        are_whole(client, &recorded).await;
        probe.switch(&[]).mark("go");
        go_on(client, &probe, &recorded).await;
    })
    .await;
    serving(fixture, &probe, async |client| keep_their_past(client, &recorded).await).await;
}

async fn serving(fixture: &Fixture, probe: &Probe, test: impl AsyncFnOnce(&Client)) {
    let server = Server::new(fixture.place.open().await, fixture.store().await);
    let listener = server.graph("desk", Desk::new(probe.clone())).bind(0).await.unwrap();
    let (client, (stop, stopped)) = (Client::new(listener.address()), oneshot::channel::<()>());
    let task = tokio::spawn(listener.serve_until(stopped));
    test(&client).await;
    drop(stop);
    task.await.unwrap();
}

async fn are_whole(client: &Client, recorded: &Map<String, Value>) {
    for (path, reply) in recorded {
        let mut reply = reply.clone();
        if path.contains("killed") {
            // Taking the run up counts as a change.
            let changed = if reply.is_array() { &mut reply[0] } else { &mut reply };
            changed.as_object_mut().unwrap().retain(|name, _| !name.ends_with("updated_at"));
        }
        assert_has(&client.get(path).await, &reply, path);
    }
    let found = client.post("/threads/search", json!({"metadata": {"user": "ada"}})).await;
    let mut found = each(&found, "thread_id");
    found.sort_by_key(Value::to_string);
    let expected = ["empty", "error", "killed", "question", "signal"];
    assert_eq!(found, expected.map(|name| format!("served-{name}")));

    let error = client.get(&format!("{}/join", first_run(recorded, "error"))).await;
    assert!(error["__error__"]["message"].as_str().unwrap().contains("work failed"), "{error}");
    let item = client.get("/store/items?namespace=clients.ada&key=tone").await;
    assert_eq!(item["value"], json!({"brief": true}));
}

async fn go_on(client: &Client, probe: &Probe, recorded: &Map<String, Value>) {
    let run = async |name: &str, mut request: Value| {
        request["assistant_id"] = json!("desk");
        client.post(&format!("/threads/served-{name}/runs/wait"), request).await["seen"].take()
    };
    let worked = json!(["first", "work", "last"]);

    // It goes on as the same run, and stops at the breakpoint that it was started with.
    let joined = client.get(&format!("{}/join", first_run(recorded, "killed"))).await;
    assert_eq!(joined["seen"], json!(["first", "work"]));
    assert_eq!(client.get("/threads/served-killed/state").await["next"], json!(["last"]));
    assert_eq!(each(&client.get("/threads/served-killed/runs").await, "status"), ["interrupted"]);
    assert_eq!(run("killed", json!({})).await, worked);
    assert_eq!(run("error", json!({})).await, worked);

    let asked = recorded["/threads/served-question/state"]["interrupts"][0]["id"].as_str().unwrap();
    let answer = json!({"command": {"resume": {asked: false}}});
    assert_eq!(run("question", answer).await, json!(["first", "a false", "last"]));

    // A signal wakes it with the breakpoint of the run before.
    let signal = json!({"key": "number", "value": 7});
    client.post("/agentflow/threads/served-signal/signals", signal).await;
    let stands = async {
        while client.get("/threads/served-signal/state").await["next"] != json!(["last"])
            || each(&client.get("/threads/served-signal/runs").await, "status")
                .iter()
                .any(|status| status != "interrupted")
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, stands).await.expect("the signal did not take it to its breakpoint");
    assert_eq!(run("signal", json!({})).await, json!(["first", "heard 7", "last"]));
    assert_eq!(["first", "reserve", "last"].map(|mark| probe.count(mark)), [0, 0, 4]);

    assert_eq!(run("empty", json!({"input": {}})).await, worked);
    let seen = ["first", "a true", "last", "first", "work", "last", "first", "work", "last"];
    assert_eq!(run("success", json!({"input": {}})).await, json!(seen));
}

/// After they have gone on and the server has restarted, the old runs stand behind the new.
async fn keep_their_past(client: &Client, recorded: &Map<String, Value>) {
    for name in ["empty", "success", "error", "question", "signal", "killed"] {
        let path = format!("/threads/served-{name}");
        let (thread, was) = (client.get(&path).await, &recorded[&path]);
        let kept =
            json!({"status": "idle", "metadata": was["metadata"], "created_at": was["created_at"]});
        assert_has(&thread, &kept, &path);

        let path = format!("{path}/runs");
        let (runs, mut old) = (client.get(&path).await, recorded[&path].clone());
        if name == "killed" {
            old[0]["status"] = json!("interrupted");
            old[0].as_object_mut().unwrap().remove("updated_at");
        }
        let runs = runs.as_array().unwrap();
        let (new, kept) = runs.split_at(runs.len() - old.as_array().unwrap().len());
        assert_eq!(new[0]["status"], "success", "{path}");
        assert_has(&json!(kept), &old, &path);
    }
}

/// Asserts that `found` is `recorded`, but for fields that objects have gained.
fn assert_has(found: &Value, recorded: &Value, at: &str) {
    match (found, recorded) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, value) in fields {
                assert_has(&found[name], value, &format!("{at}.{name}"));
            }
        }
        (Value::Array(found), Value::Array(items)) if found.len() == items.len() => {
            for (index, (found, item)) in found.iter().zip(items).enumerate() {
                assert_has(found, item, &format!("{at}[{index}]"));
            }
        }
        _ => assert_eq!(found, recorded, "at {at}"),
    }
}

fn each(list: &Value, name: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}

/// The path of the only run that a thread had.
fn first_run(recorded: &Map<String, Value>, name: &str) -> String {
    let runs = format!("/threads/served-{name}/runs");
    format!("{runs}/{}", recorded[&runs][0]["run_id"].as_str().unwrap())
}
