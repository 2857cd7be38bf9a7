//! Each reducer, on a field that is large already.

use crate::sample::serve_in_folder;
use agentflow::{checkpoint::Memory, prelude::*};
use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Instant,
};

#[derive(Serialize, Deserialize)]
struct Item {
    id: String,
    version: u64,
}

fn item(number: u64, version: u64) -> Item {
    Item { id: format!("item-{number:07}"), version }
}

fn add(total: &mut u64, more: u64) {
    *total += more;
}

#[derive(State, Default)]
struct Piles {
    #[reducer(sum)]
    writes: u64,
    #[reducer(last)]
    last: u64,
    #[reducer(min(from_default))]
    least: u64,
    #[reducer(max)]
    most: u64,
    #[reducer(with = add)]
    total: u64,
    #[reducer(upsert(key = id))]
    items: Vec<Item>,
    #[reducer(union)]
    set: HashSet<u64>,
    #[reducer(union)]
    list: Vec<u64>,
    #[reducer(merge(sum))]
    hits: HashMap<u64, u64>,
}

/// One workload, as `steps` steps of `tasks` tasks on fields of `size` items.
#[derive(Clone, Copy)]
struct Shape {
    size: u64,
    steps: u64,
    tasks: u64,
    fill: fn(u64) -> PilesUpdate,
    /// The update of the write with this number.
    write: fn(u64, u64) -> PilesUpdate,
    /// Whether the final state shows this many writes.
    check: fn(&Piles, u64, u64) -> bool,
}

struct Plan {
    shape: Shape,
    /// When the first task began and when the last rule ran, which leaves out the filling.
    times: Arc<Mutex<Vec<Instant>>>,
}

impl Plan {
    fn mark(&self) {
        self.times.lock().unwrap().push(Instant::now());
    }

    fn next_tasks(&self, done: u64) -> std::ops::Range<u64> {
        let Shape { steps, tasks, .. } = self.shape;
        if done == steps * tasks {
            self.mark();
            return 0..0;
        }
        done..done + tasks
    }
}

async fn write(_: &Piles, number: &u64, cx: &Ctx<Plan>) -> Result<PilesUpdate> {
    if *number == 0 {
        cx.deps().mark();
    }
    let Shape { write, size, .. } = cx.deps().shape;
    Ok(write(*number, size).writes(1))
}

graph! {
    Pile<Piles, Plan> {
        START -> for number in deps.next_tasks(0) { write(number) } else { END };
        write(u64) -> for number in deps.next_tasks(state.writes) { write(number) } else { END };
    }
}

fn shape(workload: &str, size: u64) -> Option<Shape> {
    let scalars = Shape {
        size,
        steps: size,
        tasks: 1,
        fill: |_| Piles::update(),
        write: |at, _| Piles::update().last(at).least(at).most(at).total(1),
        check: |done, writes, _| (done.most + 1, done.total) == (writes, writes),
    };
    let upsert = Shape {
        fill: |size| Piles::update().items((0..size).map(|number| item(number, 0))),
        // A prime, so that the writes are spread over the list and no item gets two.
        write: |at, size| Piles::update().items([item(at * 7919 % size, 1)]),
        check: |done, writes, size| {
            let versions: u64 = done.items.iter().map(|it| it.version).sum();
            (versions, done.items.len() as u64) == (writes, size)
        },
        ..scalars
    };
    let merge = Shape {
        fill: |size| Piles::update().hits((0..size).map(|key| (key, 0))),
        write: |at, _| Piles::update().hits([(at, 1)]),
        check: |done, writes, _| done.hits.values().sum::<u64>() == writes,
        ..scalars
    };
    Some(match workload {
        "scalars" => scalars,
        "upsert" => upsert,
        "upsert-map" => Shape { steps: 1, tasks: size, ..upsert },
        "union-set" => Shape {
            fill: |size| Piles::update().set(0..size),
            write: |at, size| Piles::update().set([size + at]),
            check: |done, writes, size| done.set.len() as u64 == size + writes,
            ..scalars
        },
        "union-list" => Shape {
            fill: |size| Piles::update().list(0..size),
            write: |at, size| Piles::update().list([size + at]),
            check: |done, writes, size| done.list.len() as u64 == size + writes,
            ..scalars
        },
        "merge" => merge,
        "merge-large" => Shape {
            steps: 10,
            write: |_, size| Piles::update().hits((0..size).map(|key| (key, 1))),
            check: |done, writes, size| done.hits.values().sum::<u64>() == writes * size,
            ..merge
        },
        _ => return None,
    })
}

pub async fn serve(workload: &str, size: u64) -> bool {
    let stored = workload.strip_prefix("stored-");
    let Some(shape) = shape(stored.unwrap_or(workload), size) else { return false };
    let writes = shape.steps * shape.tasks;
    let units = if workload.ends_with("large") { writes * size } else { writes };
    let sample = async |_: &_| {
        let times = Arc::<Mutex<_>>::default();
        let (graph, input) = (Pile::new(Plan { shape, times: times.clone() }), (shape.fill)(size));
        let done = if stored.is_some() {
            let thread = graph.checkpointer(Memory::new()).thread("pile");
            thread.run(input).step_limit(shape.steps).await.unwrap().done().unwrap()
        } else {
            let mut initial = Piles::default();
            initial.apply(input).unwrap();
            graph.run(initial).step_limit(shape.steps).await.unwrap()
        };
        assert!((shape.check)(&done, writes, size));
        let times = times.lock().unwrap();
        times[1] - times[0]
    };
    serve_in_folder(units, sample).await;
    true
}
