//! A graph run from inside a node, by the same loop, with its steps in the notes of that task.

use super::{
    keeper::{Owner, Recorder},
    load::Restored,
};
use crate::{
    checkpoint::Status,
    context::{Ctx, Observer, Report, Scope, Task, check_key, shown},
    error::{Error, ErrorKind},
    graph::DurableGraph,
    log::{Cause, Id, Segment, Wait, WaitsOn},
    run::{Board, Halt, Keeper, Machine, Volatile, Watch},
    state::{Durable, Initial, stored::fields::AllFields},
};
use std::{pin::Pin, sync::Arc};

/// How deep subgraphs may nest. Each level takes room on the stack.
const MAX_NESTING: usize = 16;

impl<D> Ctx<D> {
    /// Runs another graph, or a reference to one, from `initial`, and gives its final state.
    ///
    /// Each visit to the node, each item and each call gets a child of its own. On a thread the
    /// child's steps are durable: when this node runs again, the child goes on from where it was,
    /// and `initial` is not used. Give calls that run at once different keys.
    pub fn subgraph<G: DurableGraph>(
        &self,
        key: &str,
        graph: impl AsRef<G>,
        initial: impl Initial<G::State>,
    ) -> Pin<Box<dyn Future<Output = Result<G::State, Error>> + Send + '_>> {
        let (parent, key) = (&self.task, key.to_owned());
        let (graph, initial) = (graph.as_ref().clone(), initial.into_state());
        // Boxed, so that a graph can run itself.
        Box::pin(async move {
            check_key(&key)?;
            let child = Child {
                parent,
                id: parent.local().next_call(&[b"subgraph", key.as_bytes()]),
                key: &key,
            };
            child.run(graph, initial?).await
        })
    }
}

struct Child<'a> {
    parent: &'a Task,
    key: &'a str,
    id: Id,
}

impl Child<'_> {
    async fn run<G: DurableGraph>(&self, graph: G, initial: G::State) -> Result<G::State, Error> {
        if self.parent.scope.as_ref().is_some_and(|scope| scope.path.len() == MAX_NESTING) {
            let message = format!("subgraphs nest at most {MAX_NESTING} deep");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let (deps, local) = (graph.into_deps(), self.parent.local());
        let ledger = &local.ledger;
        let blame = |error: Error| error.at_step(0).in_subgraph(self.key);
        // A child that began anew could take another path, and meet the old one's effects on it.
        if ledger.writer.is_none() && !self.parent.may_be_retried() {
            return self.drive(Board::<G>::new(initial), deps, Volatile::default(), 0).await;
        }
        let mut keeper =
            Recorder::<G>::new(ledger.clone(), self.id, Owner::Subgraph { task: local.task });
        let stored = {
            let notes = ledger.notes();
            notes
                .children
                .get(&self.id)
                .map(|child| keeper.restore_board(&Restored::of_child(child)?))
        };
        let board = match stored.transpose().map_err(blame)? {
            Some(board) => board,
            None => {
                let board = Board::<G>::after(None, initial, &deps).map_err(blame)?;
                keeper.checkpoint(Cause::Input, &board, Status::Running).await.map_err(blame)?;
                board
            }
        };
        // A try that timed out may have left its last commit in the queue.
        ledger.flush().await?;
        let step = keeper.step();
        self.drive(board, deps, keeper, step).await
    }

    async fn drive<G: DurableGraph>(
        &self,
        board: Board<G>,
        deps: Arc<G::Deps>,
        keeper: impl Keeper<G>,
        step: u64,
    ) -> Result<G::State, Error> {
        let (parent, local) = (self.parent, self.parent.local());
        let mut scope = parent.scope.as_deref().cloned().unwrap_or_default();
        (scope.ledger, scope.id) = (Some(local.ledger.clone()), Some(self.id));
        scope.may_be_retried = parent.may_be_retried();
        scope.path.push(Segment {
            node: parent.node.to_owned(),
            task: parent.index,
            key: self.key.to_owned(),
        });
        scope.observer = Observer::of_run(G::TOPOLOGY.name, scope.thread());
        let watch = watch(&scope);
        let task = Task::new(Some(Arc::new(scope)), parent.limits, step, step);
        let mut machine = Machine::new(board, Ctx { deps, task }, keeper);
        machine.watch = watch;
        let halt = machine.drive().await;
        machine.report_end(&halt);
        match halt.map_err(|error| error.at_step(machine.cx.task.step).in_subgraph(self.key))? {
            Halt::Done => return Ok(machine.board.into_state()),
            Halt::Waiting(parked) => {
                local.wait(parked.iter().flat_map(|parked| parked.waits.iter().cloned()));
                local.ledger.park(parked, None)?;
            }
            Halt::Stopped | Halt::Breakpoint => {
                let key = self.key.to_owned();
                local.wait([Wait {
                    id: self.id,
                    task: local.task,
                    key,
                    until: None,
                    on: WaitsOn::Resume,
                }]);
            }
        }
        Err(Error::new(ErrorKind::Paused, format!("the subgraph {:?} has paused", self.key)))
    }
}

fn watch<S: Durable>(scope: &Scope) -> Option<Box<Watch<S, Report>>> {
    let tap = scope.tap.clone().filter(|tap| tap.wanted.updates || tap.wanted.values)?;
    Some(Box::new(Watch {
        update: tap
            .wanted
            .updates
            .then_some(|origin, update| Report::SubgraphUpdate(origin, shown(update))),
        values: (tap.wanted.values).then_some(|step, path, state| {
            Report::SubgraphValues(step, path, shown(&AllFields(state)))
        }),
        deliver: Box::new(move |report| (tap.deliver)(report)),
        copies: Vec::new(),
    }))
}
