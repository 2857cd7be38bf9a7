//! Lists among many threads, on SQLite and, with the feature `servers`, on Postgres: the median
//! and the slowest of 101 calls.
//!
//! `THREADS` sets how many there are: 1,000,000 by default, and 5,000 when run as a test.
//! `ONLY=sqlite` or `ONLY=postgres` picks one database.

use agentflow::checkpoint::{Checkpointer, Order, Query, Sqlite, Status};
use std::time::{Duration, Instant, SystemTime};

/// Later than any timer that is due.
const FAR_OFF: i64 = 9_000_000_000_000;

/// What differs between the two databases' SQL.
struct Dialect {
    /// A query for the numbers `n` from 1 to `COUNT`.
    numbers: &'static str,
    /// The bytes of the text `TEXT`.
    bytes: &'static str,
    /// The keys of the rows that every thread, and every owned thread, has in the index.
    keys: [&'static str; 2],
    /// The owner as it is stored, given the text `TEXT`, and the bytes of the column `owner`.
    owner: [&'static str; 2],
    /// The value by which a thread awaits the topic 20.
    awaits: &'static str,
    /// The columns of an expiry, and their values.
    expiry: [&'static str; 2],
}

/// Half of the threads wait on a timer and hold a message that they do not await. Of the others,
/// 100 are running, 100 have failed, and the rest are done. One user has a quarter of all threads,
/// and each other user about 150.
fn load(dialect: &Dialect, count: usize) -> String {
    let Dialect { keys: [every, owner], awaits, expiry: [expiry, expiry_values], .. } = dialect;
    let bytes = |text: &str| dialect.bytes.replace("TEXT", text);
    let numbers = dialect.numbers.replace("COUNT", &count.to_string());
    let (id, label) = (bytes("'thread-' || (n * 7919 % 1000003) || '-' || n"), bytes("'user'"));
    let users = (count / 200).max(50);
    let user = format!("CASE WHEN n / 2 % 4 = 0 THEN 'many' ELSE 'u' || (n / 8 % {users}) END");
    format!(
        "INSERT INTO agentflow_summaries
            (number, id, graph, status, since, created_at, wake_at, due_at, owner, awaits, {expiry})
        SELECT n, {id}, CASE WHEN n % 31 = 0 THEN 'Other' ELSE 'Chat' END,
            CASE WHEN n % 2 = 0 THEN 'paused' WHEN n < 200 THEN 'running'
                WHEN n < 400 THEN 'failed' ELSE 'done' END,
            n * 104729 % 1000003, n, CASE WHEN n % 2 = 0 THEN {FAR_OFF} + n END,
            CASE WHEN n % 2 = 0 THEN {FAR_OFF} + n END, {user}, {awaits}, {expiry_values}
        FROM ({numbers}) numbers;
        INSERT INTO agentflow_index
        SELECT number, key, CASE WHEN key = {every} THEN key ELSE {value} END,
            graph, status, id, created_at, since
        FROM agentflow_summaries CROSS JOIN
            (SELECT {label} AS key UNION ALL SELECT {every} UNION ALL SELECT {owner}) keys;
        INSERT INTO agentflow_messages (thread, id, topic, bytes)
        SELECT id, number, 21, id FROM agentflow_summaries WHERE status = 'paused' ORDER BY id;",
        user = dialect.owner[0].replace("TEXT", &user),
        value = dialect.owner[1],
    )
}

/// Each query, with its name and whether it finds a thread.
fn queries() -> Vec<(String, Query, bool)> {
    let in_graphs = |limit, graphs: &[&str]| {
        let mut query = Query::first(limit);
        query.graphs = graphs.iter().map(ToString::to_string).collect();
        query
    };
    let mut all = Vec::new();
    for (user, by_owner) in [("u30", false), ("u30", true), ("many", false), ("many", true)] {
        for status in [None, Some(Status::Paused), Some(Status::Failed)] {
            for order in [Order::Created, Order::Changed] {
                let mut query = in_graphs(50, &["Chat"]);
                match by_owner {
                    true => query.owner = Some(user.to_owned()),
                    false => query.labels = vec![("user".to_owned(), user.to_owned())],
                }
                (query.statuses, query.order) = (Vec::from_iter(status), order);
                let by = if by_owner { "owner" } else { "label" };
                let status = status.map_or("any status", Status::name);
                all.push((format!("{by} {user}, {status}, {order:?}"), query, true));
            }
        }
    }
    let [mut due, mut expired, mut unclaimed] =
        [(); 3].map(|()| in_graphs(1000, &["Chat", "Other"]));
    (due.due_by, expired.expired_by) = (Some(SystemTime::now()), Some(SystemTime::now()));
    (unclaimed.statuses, unclaimed.unclaimed) = (vec![Status::Running], true);
    let mut newest = Query::first(50);
    newest.order = Order::Created;
    all.extend([
        ("nothing due".to_owned(), due, false),
        ("nothing expired".to_owned(), expired, false),
        ("100 running, none unclaimed".to_owned(), unclaimed, false),
        ("any graph, newest 50".to_owned(), newest, true),
        ("any graph, first 50 by id".to_owned(), Query::first(50), true),
    ]);
    all
}

async fn measure(name: &str, storage: &dyn Checkpointer) {
    let mut running = Query::first(usize::MAX);
    running.statuses = vec![Status::Running];
    let mut claims = Vec::new();
    for listing in storage.list(&running).await.unwrap() {
        claims.push(storage.claim(&listing.id).await.unwrap());
    }
    assert_eq!(claims.len(), 100);
    for (what, query, finds) in queries() {
        let (mut times, mut found) = (Vec::<Duration>::new(), 0);
        for _ in 0..101 {
            let started = Instant::now();
            found = storage.list(&query).await.unwrap().len();
            times.push(started.elapsed());
        }
        assert_eq!(found > 0, finds, "{what}");
        times.sort();
        println!("{name:8} {what:36} {found:3} found {:>10.2?} {:>10.2?}", times[50], times[100]);
    }
}

async fn sqlite(count: usize) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    Sqlite::open(&path).await.unwrap().close().await.unwrap();
    let dialect = Dialect {
        numbers: "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < COUNT)
            SELECT n FROM s",
        bytes: "CAST(TEXT AS blob)",
        keys: ["x'fe'", "x'ff'"],
        owner: ["TEXT", "CAST(owner AS blob)"],
        awaits: "x'9114'",
        expiry: ["ttl, expires_at", "9000000000000, 9000000000000 + n * 104729 % 1000003"],
    };
    let connection = rusqlite::Connection::open(&path).unwrap();
    // To build an index afterwards is much quicker than to keep it up.
    let indexes = "SELECT group_concat('DROP INDEX ' || name, ';'), group_concat(sql, ';')
        FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL";
    let (remove, restore): (String, String) =
        connection.query_row(indexes, [], |row| row.try_into()).unwrap();
    let load = load(&dialect, count);
    let script = format!("PRAGMA cache_size = -500000; BEGIN; {remove}; {load} {restore}; COMMIT");
    connection.execute_batch(&script).unwrap();
    drop(connection);
    measure("SQLite", &Sqlite::open(&path).await.unwrap()).await;
}

#[cfg(feature = "servers")]
async fn postgres(count: usize) {
    let server = agentflow_tests::servers::Server::postgres();
    let storage = agentflow::checkpoint::Postgres::connect(&server.place().0).await.unwrap();
    let dialect = Dialect {
        numbers: "SELECT generate_series(1, COUNT::bigint) AS n",
        bytes: "convert_to(TEXT, 'UTF8')",
        keys: ["decode('fe', 'hex')", "decode('ff', 'hex')"],
        owner: ["convert_to(TEXT, 'UTF8')", "owner"],
        awaits: "'{20}'",
        expiry: ["ttl", "9000000000000"],
    };
    let indexes =
        "FROM pg_indexes WHERE indexname LIKE 'agentflow%' AND indexdef NOT LIKE '%UNIQUE%'";
    let remove = server.sql(&format!("SELECT 'DROP INDEX ' || indexname || ';' {indexes}"));
    let restore = server.sql(&format!("SELECT indexdef || ';' {indexes}"));
    let load = load(&dialect, count);
    server.sql(&format!("SET maintenance_work_mem = '500MB'; {remove} {load} {restore}"));
    // The plans must be good before the tables have been analysed, too.
    measure("no stats", &storage).await;
    server.sql("VACUUM ANALYZE");
    measure("Postgres", &storage).await;
}

#[tokio::main]
async fn main() {
    let usual = if std::env::args().any(|it| it == "--bench") { 1_000_000 } else { 5_000 };
    let count = std::env::var("THREADS").map_or(usual, |count| count.parse().expect("THREADS"));
    println!("{count} threads");
    let only = std::env::var("ONLY").ok();
    if only.as_deref().is_none_or(|name| name == "sqlite") {
        sqlite(count).await;
    }
    #[cfg(feature = "servers")]
    if only.as_deref().is_none_or(|name| name == "postgres") {
        postgres(count).await;
    }
}
