//! Values that can be stored, but that JSON cannot hold.

use crate::*;
use std::collections::BTreeMap;

type Cells = BTreeMap<(u8, u8), bool>;

const AS_TEXT: &str = "{[1, 2]: true}";

fn cells() -> Cells {
    Cells::from([((1, 2), true)])
}

#[derive(State, Clone, Default)]
struct Board {
    fills: bool,
    cells: Cells,
}

async fn fill(state: &Board, _: &Ctx) -> Result<BoardUpdate> {
    Ok(Board::update().cells(if state.fills { cells() } else { Cells::new() }))
}

async fn confirm(_: &Board, cx: &Ctx) -> Result<BoardUpdate> {
    cx.emit(&cells()).await;
    let fills: bool = cx.interrupt("sure", &cells()).await?;
    Ok(Board::update().fills(fills))
}

graph! { Game<Board> { START -> fill -> confirm -> END; } }

fn play(fills: bool) -> Value {
    run(json!({"assistant_id": "game", "input": {"fills": fills}, "stream_mode": "custom"}))
}

#[tokio::test]
async fn such_a_question_is_shown_as_text_and_can_be_answered() {
    let server = serve(Site::new().server().graph("game", Game::new())).await;
    let events = server.send("POST", "/threads/t/runs/stream", play(false)).await.events().await;
    assert_eq!(names(&events), ["metadata", "custom"]);
    assert_eq!(events[1].data, AS_TEXT);
    assert_eq!(server.get("/threads/t/state").await["interrupts"][0]["value"], AS_TEXT);
    let inbox = server.get("/agentflow/threads?status=paused&questions=true").await;
    assert_eq!(inbox["threads"][0]["questions"][0]["payload"], AS_TEXT);
    let answer = json!({"assistant_id": "game", "command": {"resume": true}});
    assert_eq!(server.post("/threads/t/runs/wait", answer).await["fills"], true);
}

#[tokio::test]
async fn such_a_state_fails_no_list_of_threads() {
    let server = serve(Site::new().server().graph("game", Game::new())).await;
    server.post("/threads/a/runs/wait", play(true)).await;
    server.post("/threads/b/runs/wait", on("ask")).await;
    let inbox = server.get("/agentflow/threads?status=paused&questions=true").await;
    assert_eq!(inbox["threads"][0]["questions"][0]["payload"], AS_TEXT);
    assert_eq!(inbox["threads"][1]["questions"][0]["payload"], "a");
    let found = server.post("/threads/search", json!({"sort_order": "asc"})).await;
    assert_eq!(found[0]["error"]["error"], "Unserializable");
    assert_eq!(found[1]["values"]["topic"], "ask");
}

#[tokio::test]
async fn such_an_item_fails_no_search_of_the_store() {
    let site = Site::new();
    let server = serve(site.server()).await;
    site.store.namespace(["n"]).put("a", &cells()).await.unwrap();
    site.store.namespace(["n"]).put("b", &7).await.unwrap();
    let found = server.post("/store/items/search", json!({})).await;
    assert_eq!(each(&found["items"], "value"), json!([AS_TEXT, 7]));
}
