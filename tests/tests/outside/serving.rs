use crate::server::Server;
use agentflow::{checkpoint::Memory, prelude::*, store::Store};
use agentflow_tests::http::Client;
use serde_json::json;

#[derive(State, Default)]
struct Greeting {
    name: String,
}

async fn greet(state: &Greeting, _: &Ctx) -> Result<GreetingUpdate> {
    Ok(Greeting::update().name(format!("dear {}", state.name)))
}

graph! { Greeter<Greeting> { START -> greet -> END; } }

#[tokio::test]
async fn a_server_that_is_built_outside_the_crate_runs_a_graph() {
    let server = Server::new(Memory::new(), Store::memory()).graph("greeter", Greeter::new());
    let listener = server.bind(0).await.unwrap();
    let client = Client::new(listener.address());
    tokio::spawn(listener.serve_until(std::future::pending::<()>()));
    let request = json!({"assistant_id": "greeter", "input": {"name": "Ada"}});
    assert_eq!(client.post("/runs/wait", request).await, json!({"name": "dear Ada"}));
}
