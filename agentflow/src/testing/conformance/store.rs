//! The checks of a store's back end, some on its rows and some through the store.

use crate::{
    Error,
    store::{
        Item, MAX_DEPTH, MAX_PATH_BYTES, MAX_VALUE_BYTES, Store,
        backend::{Expect, Row, Time},
    },
};
use futures_util::{TryStreamExt, future::try_join_all};
use std::{collections::BTreeSet, ops::Range};

type Checked = Result<(), Error>;

/// Checks two handles on one store, which must start empty and is left empty.
///
/// # Panics
/// If the back end breaks the contract, or a call fails that should not.
pub async fn check_store(first: &Store, second: &Store) {
    macro_rules! run {
        ($($check:path),* $(,)?) => {$(
            let checked = Box::pin($check(first, second)).await;
            if let Err(error) = checked.and(first.root().clear().await) {
                panic!("{}: {error:?}", stringify!($check));
            }
        )*};
    }
    run![
        writes_go_ahead_as_expected,
        an_expired_row_is_absent,
        sweeping_takes_only_the_expired,
        any_string_is_a_part_or_a_key,
        the_largest_item_comes_back,
        listings_span_batches,
        one_of_many_writers_wins,
    ];
}

fn everything() -> Range<Vec<u8>> {
    vec![]..vec![0xff]
}

fn row(path: u8, version: i64, now: i64, expires: Option<i64>) -> Row {
    let (value, now) = (version.to_le_bytes().into(), Time(now));
    Row { path: vec![path], value, version, created: now, updated: now, expires: expires.map(Time) }
}

async fn writes_go_ahead_as_expected(first: &Store, second: &Store) -> Checked {
    let mut stored = None;
    for (now, (version, expect, allowed)) in (1..).zip([
        (1, Expect::Version(7), false),
        (2, Expect::Nothing, true),
        (2, Expect::Nothing, true),
        (3, Expect::Nothing, false),
        (4, Expect::Version(3), false),
        (-5, Expect::Version(2), true),
        (-5, Expect::Version(2), true),
        (6, Expect::Version(2), false),
        (i64::MAX, Expect::Anything, true),
    ]) {
        let row = row(1, version, now, None);
        assert_eq!(first.backend().write(&row, expect).await?, allowed, "write {now}");
        if allowed {
            stored = Some(Row { created: Time(2), ..row });
        }
        let rows = second.backend().rows(everything(), 9, Time(now)).await?;
        assert_eq!(rows, stored.as_slice(), "after write {now}");
    }
    Ok(())
}

async fn an_expired_row_is_absent(first: &Store, second: &Store) -> Checked {
    let (first, second) = (first.backend(), second.backend());
    for (path, expires) in [(1, Some(10)), (2, Some(10)), (3, None)] {
        first.write(&row(path, 1, 0, expires), Expect::Anything).await?;
    }
    for (now, path) in [(9, 1), (10, 3)] {
        assert_eq!(second.paths(everything(), 1, Time(now)).await?, [[path]]);
        assert_eq!(second.rows(everything(), 1, Time(now)).await?[0].path, [path]);
    }
    assert!(!second.write(&row(1, 2, 9, None), Expect::Nothing).await?);
    assert!(!second.write(&row(1, 2, 10, None), Expect::Version(1)).await?);
    let afresh = [row(1, 2, 10, None), row(2, 2, 10, Some(30))];
    assert!(second.write(&afresh[0], Expect::Nothing).await?);
    assert!(second.write(&afresh[1], Expect::Anything).await?);
    assert_eq!(first.rows(vec![1]..vec![3], 9, Time(20)).await?, afresh);
    Ok(())
}

async fn sweeping_takes_only_the_expired(first: &Store, second: &Store) -> Checked {
    let (first, second) = (first.backend(), second.backend());
    for path in 1..=6 {
        first.write(&row(path, 1, 0, Some(path.into())), Expect::Anything).await?;
    }
    first.write(&row(1, 2, 0, None), Expect::Anything).await?;
    first.delete(vec![2]..vec![3]).await?;
    for removed in [2, 1, 0] {
        assert_eq!(second.sweep(Time(5), 2).await?, removed);
    }
    assert_eq!(first.paths(everything(), 9, Time(0)).await?, [[1], [6]]);
    Ok(())
}

async fn any_string_is_a_part_or_a_key(first: &Store, second: &Store) -> Checked {
    let texts = [
        "",
        "\0",
        "\u{1}",
        "\u{2}\u{3}",
        "a",
        "A",
        "a\u{1}a",
        "a.a",
        "%",
        "_",
        "';--",
        "\u{10ffff}",
    ];
    let mut places = BTreeSet::new();
    for (one, other) in texts.iter().flat_map(|one| texts.map(|other| (*one, other))) {
        places.extend([(vec![], one), (vec![one], other), (vec![one, other], "")]);
    }
    let puts = places.iter().map(async |place| first.namespace(&place.0).put(place.1, place).await);
    try_join_all(puts).await?;
    for part in texts {
        let under = places.iter().filter(|(parts, _)| parts.first() == Some(&part));
        let items: Vec<Item> = second.namespace([part]).items().try_collect().await?;
        assert_eq!(items.len(), under.clone().count(), "under {part:?}");
        for (item, (parts, key)) in items.iter().zip(under) {
            assert!(item.namespace == *parts && item.key == *key, "{item:?} for {parts:?} {key:?}");
            assert_eq!(item.decode::<(_, _)>()?, (item.namespace.clone(), item.key.clone()));
        }
    }
    second.root().delete("").await?;
    second.namespace(["a"]).clear().await?;
    places.retain(|(parts, key)| parts.first().map_or(!key.is_empty(), |part| *part != "a"));
    assert_eq!(first.root().items().try_collect::<Vec<_>>().await?.len(), places.len());
    Ok(())
}

async fn the_largest_item_comes_back(first: &Store, second: &Store) -> Checked {
    let parts = vec!["\0".repeat(MAX_PATH_BYTES / MAX_DEPTH); MAX_DEPTH];
    let header = 5;
    let value = "x".repeat(MAX_VALUE_BYTES - header);
    first.namespace(&parts).put("", &value).await?;
    assert!(second.namespace(&parts).get("").await? == Some(value), "the value changed");
    Ok(())
}

async fn listings_span_batches(first: &Store, second: &Store) -> Checked {
    let names: Vec<String> = (0..250).map(|number| format!("{number:03}")).collect();
    try_join_all(names.iter().map(async |name| {
        first.namespace(["deep", name]).put("key", &()).await?;
        first.namespace(["wide"]).put(name, &()).await
    }))
    .await?;
    let wide = second.namespace(["wide"]);
    assert_eq!(wide.items().map_ok(|item| item.key).try_collect::<Vec<_>>().await?, names);
    let found: Vec<_> = second.root().namespaces(MAX_DEPTH).try_collect().await?;
    let deep = names.iter().map(|name| vec!["deep", name]);
    assert_eq!(found, deep.chain([vec!["wide"]]).collect::<Vec<_>>());
    assert_eq!(second.root().namespaces(1).try_collect::<Vec<_>>().await?, [["deep"], ["wide"]]);
    Ok(())
}

async fn one_of_many_writers_wins(first: &Store, second: &Store) -> Checked {
    let handles = [first.root(), second.root()];
    let writers = || (0..32_usize).zip(handles.iter().cycle());
    let puts = writers().map(async |(writer, root)| root.put_if_absent("key", &writer).await);
    let read = sole_winner(first, try_join_all(puts).await?).await?;
    let puts = writers().map(async |(writer, root)| root.put_if_unchanged(&read, &writer).await);
    sole_winner(second, try_join_all(puts).await?).await.map(drop)
}

async fn sole_winner(store: &Store, won: Vec<bool>) -> Result<Item, Error> {
    let item = store.root().item("key").await?.expect("one of the writes lands");
    let winners: Vec<usize> = (0..won.len()).filter(|&writer| won[writer]).collect();
    assert_eq!(winners, [item.decode::<usize>()?]);
    Ok(item)
}
