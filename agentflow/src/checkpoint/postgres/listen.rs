//! Hearing of changes, by `LISTEN`. `agentflow_tell` in `claims.sql` is the other side.

use super::database::{Server, classify};
use crate::checkpoint::{
    StorageError,
    support::{
        failure,
        listener::{Ear, Source, within},
        unique_name,
        watching::Interest,
    },
};
use std::{convert::Infallible, sync::Arc, time::Duration};
use tokio::{sync::Notify, time::timeout};
use tokio_postgres::Client;

/// How long a notice may take to come, before we conclude that none ever will.
const PROBE_WAIT: Duration = Duration::from_secs(2);

/// The first half of the keys of our advisory locks: "agen".
const LOCKS: i32 = 1_634_166_126;

impl Source for Arc<Server> {
    async fn listen(&self, ear: &Ear) -> Result<Infallible, StorageError> {
        let probed = Notify::new();
        let heard = |channel: &str, payload: &str| match channel {
            "agentflow" => ear.hear(payload),
            _ => probed.notify_one(),
        };
        let serve = async |client: Client| {
            within(probe(self, &client, &probed)).await?;
            execute(&client, "LISTEN agentflow").await?;
            let mut held = Interest::default();
            loop {
                let wanted = ear.wanted();
                // With nothing to change, this shows that the connection is alive.
                execute(&client, &advertise(held, wanted)).await?;
                held = wanted;
                ear.hearing(held).await;
            }
        };
        self.session(heard, serve).await
    }
}

async fn execute(client: &Client, statements: &str) -> Result<(), StorageError> {
    within(async { client.batch_execute(statements).await.map_err(classify) }).await
}

/// Fails behind a pooler in transaction mode, which passes no notice on to an idle client, and
/// which would leave our locks with a connection that others then use.
async fn probe(server: &Server, client: &Client, probed: &Notify) -> Result<(), StorageError> {
    let channel = format!("agentflow_{}", unique_name());
    execute(client, &format!("LISTEN {channel}")).await?;
    let notify = format!("NOTIFY {channel}");
    server.session(|_, _| (), async |other| execute(&other, &notify).await).await?;
    let heard = timeout(PROBE_WAIT, probed.notified()).await;
    execute(client, &format!("UNLISTEN {channel}")).await?;
    heard.map_err(|_| failure("Postgres: notices do not arrive"))
}

/// The statement that tells writers who listens now.
fn advertise(held: Interest, wanted: Interest) -> String {
    let mut calls = vec!["true".to_owned()];
    let locks = [(1, held.in_a_thread, wanted.in_a_thread), (2, held.in_all, wanted.in_all)];
    for (lock, ..) in locks.into_iter().filter(|&(_, held, wanted)| held && !wanted) {
        calls.push(format!("pg_advisory_unlock_shared({LOCKS}, {lock})"));
    }
    for (lock, ..) in locks.into_iter().filter(|&(_, held, wanted)| wanted && !held) {
        calls.push(format!("pg_advisory_lock_shared({LOCKS}, {lock})"));
    }
    if wanted.exceeds(held) {
        calls.push(format!("pg_advisory_xact_lock({LOCKS}, 3)"));
    }
    calls.iter().map(|call| format!("SELECT {call};")).collect()
}
