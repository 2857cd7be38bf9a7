//! The drawing, and the routes under `/agentflow`.

use crate::*;

#[tokio::test]
async fn a_drawing_opens_subgraphs_when_asked() {
    let (_, server) = fresh().await;
    for (xray, from) in [("false", "nest"), ("true", "nest:__end__")] {
        let drawing = server.get(&format!("/assistants/jobs/graph?xray={xray}")).await;
        let edge = json!({"source": from, "target": "__end__", "data": null, "conditional": false});
        assert!(drawing["edges"].as_array().unwrap().contains(&edge), "{drawing}");
        assert!(each(&drawing["nodes"], "id").as_array().unwrap().contains(&json!(from)));
    }
    let listed = server.get("/agentflow/graphs").await;
    assert_eq!(each(&listed["graphs"][0]["fields"], "name"), json!(["topic", "size", "seen"]));
    assert_eq!(listed["graphs"][0]["default_state"], json!({"topic": "", "size": 0, "seen": []}));
    assert_eq!(each(&listed["topologies"], "name"), json!(["Jobs", "Inner"]));
    assert_eq!(listed["topologies"][0]["nodes"][7]["subgraphs"], json!([1]));
}

#[tokio::test]
async fn threads_come_by_status_a_page_at_a_time_with_their_questions() {
    let (_, server) = fresh().await;
    for (id, topic) in [("a", "ask"), ("b", ""), ("c", "ask twice")] {
        server.post(&format!("/threads/{id}/runs/wait"), on(topic)).await;
    }
    let path = "/agentflow/threads?status=paused&questions=true&limit=1";
    let page = server.get(path).await;
    assert_eq!((&page["next"], &page["threads"][0]["graph"]), (&json!("a"), &json!("jobs")));
    let page = server.get(&format!("{path}&after=a")).await;
    assert_eq!(each(&page["threads"][0]["questions"], "payload"), json!(["a", "b"]));
    assert_eq!(page["next"], Value::Null);
}

#[tokio::test]
async fn the_timeline_pages_and_any_step_opens_and_forks() {
    let (_, server) = fresh().await;
    server.post("/threads/t/runs/wait", on("")).await;
    let page = server.get("/agentflow/threads/t/timeline?limit=3").await;
    assert_eq!((each(&page["steps"], "step"), &page["next"]), (json!([3, 2, 1]), &json!(0)));
    assert_eq!(page["steps"][0]["work"][0]["fields"], json!(["seen"]));
    let page = server.get("/agentflow/threads/t/timeline?from=0").await;
    assert_eq!((each(&page["steps"], "cause"), &page["next"]), (json!(["input"]), &Value::Null));
    let opened = server.get("/agentflow/threads/t?step=1").await;
    assert_eq!(opened["snapshot"]["state"]["seen"], json!(["first"]));
    assert_eq!(opened["run"]["status"], "success");

    let fork = json!({"step": 1, "thread_id": "u"});
    assert_eq!(server.post("/agentflow/threads/t/fork", fork.clone()).await["status"], "stopped");
    server.send("POST", "/agentflow/threads/t/fork", fork).await.refused(409, "exists").await;
    assert_eq!(server.get("/threads/u/state").await["next"], json!(["middle"]));
}

#[tokio::test]
async fn a_follower_sees_the_runs_and_tasks_that_others_start() {
    let (_, server) = fresh().await;
    server.post("/threads", json!({"thread_id": "t"})).await;
    let mut events = server.send("GET", "/agentflow/threads/t/events", "").await;
    server.post("/threads/t/runs", on("nest")).await;
    let mut seen = Vec::new();
    for _ in 0..6 {
        let Sent { event, data, .. } = events.event().await.unwrap();
        seen.push(match &*event {
            "run" => data["status"].clone(),
            _ => json!([data["path"][0]["node"], data["node"], data["phase"]]),
        });
    }
    let expected = json!([
        "running",
        [null, "nest", "started"],
        ["nest", "first", "started"],
        ["nest", "first", "finished"],
        [null, "nest", "finished"],
        "success"
    ]);
    assert_eq!(Value::from(seen), expected);
}

#[tokio::test]
async fn the_root_leads_to_the_inspector() {
    let (_, server) = fresh().await;
    assert_eq!(server.send("GET", "/", "").await.headers["location"], "inspector");
    let page = server.send("GET", "/inspector", "").await;
    assert_eq!(page.headers["content-type"], "text/html; charset=utf-8");
    assert!(page.text().await.contains("inspector/main.js"));
}
