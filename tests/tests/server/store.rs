//! The store's routes.

use crate::*;

async fn put(server: &Client, namespace: &[&str], key: &str, value: Value) -> Response {
    let item = json!({"namespace": namespace, "key": key, "value": value});
    server.send("PUT", "/store/items", item).await
}

#[tokio::test]
async fn clients_and_nodes_share_items_and_filters_find_them() {
    let site = Site::new();
    let server = serve(site.server()).await;
    put(&server, &["users", "ada"], "a", json!({"age": 36, "home": {"city": "x"}}))
        .await
        .ok()
        .await;
    site.store.namespace(["users", "bob"]).put("b", &json!({"age": 7.5})).await.unwrap();
    put(&server, &["teams"], "c", json!({})).await.ok().await;
    let stored: Option<Value> = site.store.namespace(["users", "ada"]).get("a").await.unwrap();
    assert_eq!(
        server.get("/store/items?namespace=users.ada&key=a").await["value"],
        stored.unwrap()
    );
    for (search, keys) in [
        (json!({}), json!(["c", "a", "b"])),
        (json!({"namespace_prefix": ["users"], "offset": 1}), json!(["b"])),
        (json!({"filter": {"home": {"city": "x"}}}), json!(["a"])),
        (json!({"filter": {"age": {"$gt": 7, "$lte": 35}}}), json!(["b"])),
        (json!({"filter": {"age": {"$ne": 36}}}), json!(["c", "b"])),
    ] {
        assert_eq!(each(&server.post("/store/items/search", search).await["items"], "key"), keys);
    }
    for (list, namespaces) in [
        (json!({"max_depth": 1}), json!([["teams"], ["users"]])),
        (json!({"prefix": ["*", "ada"]}), json!([["users", "ada"]])),
        (json!({"suffix": ["bob"]}), json!([["users", "bob"]])),
    ] {
        assert_eq!(server.post("/store/namespaces", list).await["namespaces"], namespaces);
    }
    server
        .send("DELETE", "/store/items", json!({"namespace": ["teams"], "key": "c"}))
        .await
        .ok()
        .await;
    assert_eq!(server.get("/store/items?namespace=teams&key=c").await, Value::Null);

    let brief = json!({"namespace": ["n"], "key": "k", "value": {}, "ttl": 60});
    server.send("PUT", "/store/items", brief).await.ok().await;
    let item = site.store.namespace(["n"]).item("k").await.unwrap().unwrap();
    assert_eq!(item.expires_at, Some(item.updated_at + Duration::from_secs(3600)));
}

#[tokio::test]
async fn the_servers_own_records_are_out_of_reach() {
    let (_, server) = fresh().await;
    server.post("/threads/t/runs/wait", on("")).await;
    assert_eq!(server.post("/store/items/search", json!({})).await["items"], json!([]));
    assert_eq!(server.post("/store/namespaces", json!({})).await["namespaces"], json!([]));
    put(&server, &["agentflow-server", "threads"], "t", json!({})).await.refused(422, "own").await;
    let path = "/store/items?namespace=agentflow-server.threads&key=t";
    server.send("GET", path, "").await.refused(422, "own").await;
}

#[tokio::test]
async fn a_filter_may_test_many_fields_under_a_long_name() {
    let (_, server) = fresh().await;
    let fields: Value = (0..10_000).map(|field| (field.to_string(), field)).collect();
    let mut value = json!({"k".repeat(100_000): fields});
    put(&server, &["n"], "same", value.clone()).await.ok().await;
    let search = json!({"filter": value});
    value["k".repeat(100_000)]["9999"] = json!(0);
    put(&server, &["n"], "other", value).await.ok().await;
    let found = server.post("/store/items/search", search).await;
    assert_eq!(each(&found["items"], "key"), json!(["same"]));
}
