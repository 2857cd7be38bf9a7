use agentflow::{
    ErrorKind,
    store::{Cursor, MAX_DEPTH, MAX_PAGE_ITEMS, MAX_PATH_BYTES, MAX_VALUE_BYTES, Store},
};
use futures_util::TryStreamExt;
use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

#[tokio::test]
async fn an_item_keeps_its_first_time_and_a_put_sets_its_expiry() {
    let (notes, hour) = (Store::memory().namespace(["notes"]), Duration::from_secs(3600));
    notes.expiring(hour).put("a", "one").await.unwrap();
    let first = notes.item("a").await.unwrap().unwrap();
    assert!(SystemTime::now().duration_since(first.created_at).unwrap() < hour);
    assert_eq!(first.expires_at, Some(first.updated_at + hour));

    notes.put("a", "two").await.unwrap();
    let second = notes.item("a").await.unwrap().unwrap();
    assert_eq!((second.created_at, second.expires_at), (first.created_at, None));

    notes.expiring(Duration::MAX).put("a", "three").await.unwrap();
    assert_eq!(notes.get("a").await.unwrap(), Some("three".to_owned()));
    notes.expiring(Duration::ZERO).put("a", "four").await.unwrap();
    assert_eq!(notes.item("a").await.unwrap(), None);
}

#[tokio::test]
async fn expired_items_do_not_pile_up() {
    let store = Store::memory();
    for key in 0..1000 {
        store.root().expiring(Duration::ZERO).put(&key.to_string(), &()).await.unwrap();
    }
    assert!((1..=64).contains(&store.sweep().await.unwrap()));
    assert_eq!(store.sweep().await.unwrap(), 0);
}

#[tokio::test]
async fn a_value_comes_back_whole_or_names_its_key() {
    let notes = Store::memory().namespace(["notes"]);
    let value = BTreeMap::from([((1_u8, 2_u8), (u128::MAX, f64::INFINITY))]);
    notes.put("odd", &value).await.unwrap();
    assert_eq!(notes.get("odd").await.unwrap(), Some(value));
    let error = notes.get::<u8>("odd").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::WrongType);
    assert!(error.to_string().contains(r#""odd" in ["notes"] is no `u8`"#), "{error}");
}

#[tokio::test]
async fn paging_misses_and_repeats_nothing_while_items_go() {
    let users = Store::memory().namespace(["users"]);
    for key in ["a", "b", "c", "d"] {
        users.nested(["ada"]).put(key, &()).await.unwrap();
    }
    let (mut pages, mut after) = (Vec::new(), None);
    while pages.is_empty() || after.is_some() {
        let page = users.page(after.as_ref(), 2).await.unwrap();
        users.nested(["ada"]).delete(&page.items[1].key).await.unwrap();
        pages.push(page.items.into_iter().map(|item| item.key).collect::<String>());
        after = page.next;
    }
    assert_eq!(pages, ["ab", "cd"]);
}

#[tokio::test]
async fn no_cursor_or_prefix_leads_out_of_its_namespace() {
    let store = Store::memory();
    for (parts, key) in
        [(&["a"][..], "k"), (&["b"], "j"), (&["b"], "k1"), (&["b", "k"], "k"), (&["c"], "k")]
    {
        store.namespace(parts).put(key, &()).await.unwrap();
    }
    for (part, expected) in [("", 3), ("z", 0)] {
        let cursor = serde_json::json!({ "namespace": [part], "key": "" });
        let cursor: Cursor = serde_json::from_value(cursor).unwrap();
        let page = store.namespace(["b"]).page(Some(&cursor), 9).await.unwrap();
        assert_eq!(page.items.len(), expected);
    }
    let keys = store.namespace(["b"]).items_with_prefix("k").map_ok(|item| item.key);
    assert_eq!(keys.try_collect::<Vec<_>>().await.unwrap(), ["k1"]);
    for (depth, expected) in
        [(0, vec![vec![]]), (1, vec![vec!["b"]]), (2, vec![vec!["b"], vec!["b", "k"]])]
    {
        let found: Vec<_> = store.namespace(["b"]).namespaces(depth).try_collect().await.unwrap();
        assert_eq!(found, expected);
    }
}

#[tokio::test]
async fn what_is_past_a_limit_is_refused_and_changes_nothing() {
    let (store, long) = (Store::memory(), "x".repeat(MAX_PATH_BYTES));
    let root = store.root();
    root.put("key", &1).await.unwrap();
    let item = root.item("key").await.unwrap().unwrap();
    for (refused, cause) in [
        (store.namespace([&long]).put("k", &2).await.err(), "these have 1025"),
        (store.namespace([&long, &long]).items().try_next().await.err(), "these have 2048"),
        (store.namespace([""; MAX_DEPTH + 1]).clear().await.err(), "this one has 33"),
        (root.put("key", &"x".repeat(MAX_VALUE_BYTES)).await.err(), "at most 16777216 bytes"),
        (root.page(None, 0).await.err(), "not 0"),
        (root.page(None, MAX_PAGE_ITEMS + 1).await.err(), "not 1001"),
        (store.namespace(["other"]).put_if_unchanged(&item, &2).await.err(), "was read from"),
    ] {
        let error = refused.expect(cause);
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(root.page(None, 9).await.unwrap().items, [item]);
}
