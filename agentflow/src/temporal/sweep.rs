//! Finds the threads that Temporal was never told of, or has lost. A client records its call
//! before it tells Temporal, and may die between the two.

use super::{Fleet, QUEUE_LABEL, link::Link};
use crate::{
    Error,
    checkpoint::{Listing, Query, Status},
    host::{Host, HostedGraph, Payloads},
};
use std::{collections::HashMap, convert::Infallible, time::SystemTime};
use tokio::time::sleep;

const PAGE: usize = 500;

/// A thread that stays as it is, such as one that no worker can open, is nudged ever less often,
/// down to once in this many looks.
const RAREST: u32 = 64;

/// Threads that wait for a slot look just like lost ones. So a worker that is full looks only once
/// in this many times, and nudges only the few that have waited longest. A lost one ends up there.
const LOOKS_WHEN_FULL: u32 = 12;
const NUDGES_WHEN_FULL: usize = 16;

/// By graph and id: each thread's last change, and in how many looks in a row it was found so.
type Sightings = HashMap<(&'static str, String), (SystemTime, u32)>;

/// Looks twice in each takeover time, while the worker `has_room`.
pub async fn sweep(fleet: &Fleet, host: &Host, has_room: impl Fn() -> bool) -> Infallible {
    let mut before = Sightings::new();
    loop {
        for _ in 0..LOOKS_WHEN_FULL {
            sleep(fleet.takeover / 2).await;
            if has_room() {
                break;
            }
        }
        let mut found = Vec::new();
        for (_, graph) in host.graphs() {
            // What an outage hides is found once it is over.
            let listings = unattended(fleet, graph).await.unwrap_or_default().into_iter();
            found.extend(listings.map(|it| (it.summary.since, (graph.topology().name, it.id))));
        }
        found.sort();
        let (mut now, mut nudges) = (Sightings::new(), 0);
        for (since, key) in found {
            let earlier = before.get(&key).filter(|it| it.0 == since).map_or(0, |it| it.1);
            // At the first look, Temporal is most likely about to hand it out.
            let mut is_owed =
                earlier.is_power_of_two() || earlier > 0 && earlier.is_multiple_of(RAREST);
            if is_owed && (nudges < NUDGES_WHEN_FULL || has_room()) {
                nudges += 1;
                is_owed = Link::new(fleet, key.0, &key.1).wake().await.is_err();
            }
            now.insert(key, (since, earlier + u32::from(!is_owed)));
        }
        before = now;
    }
}

/// The fleet's threads of this graph that have steps to take now, and no runner.
async fn unattended(
    fleet: &Fleet,
    graph: &dyn HostedGraph<Payloads>,
) -> Result<Vec<Listing>, Error> {
    let (storage, now) = (graph.thread(""), SystemTime::now());
    let at_rest = Status::ALL.into_iter().filter(|&it| it != Status::Running).collect();
    let mut found = Vec::new();
    for (statuses, due_by) in [(vec![Status::Running], None), (at_rest, Some(now))] {
        let mut query = Query::first(PAGE);
        query.graphs = graph.topology().names().map(str::to_owned).collect();
        (query.statuses, query.due_by, query.unclaimed) = (statuses, due_by, true);
        loop {
            let page = storage.checkpointer().list(&query).await?;
            query.after = page.get(PAGE - 1).map(|last| query.order.cursor(last));
            // Nearly every thread has the label, so its index would not help.
            found.extend(page.into_iter().filter(|Listing { summary, .. }| {
                let backs_off =
                    summary.status == Status::Running && summary.wake_at.is_some_and(|at| at > now);
                summary.labels.get(QUEUE_LABEL).is_some_and(|it| **it == *fleet.queue) && !backs_off
            }));
            if query.after.is_none() {
                break;
            }
        }
    }
    Ok(found)
}
