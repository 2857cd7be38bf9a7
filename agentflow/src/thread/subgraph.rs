//! A graph run from inside a node, by the same loop, with its steps in the notes of that task.

use super::{
    load::Restored,
    steps::{StepWriter, Typed},
};
use crate::{
    context::{Ctx, Observer, Report, Scope, Task, check_key, shown},
    error::{Error, ErrorKind},
    graph::{DurableGraph, Graph},
    log::{Id, Segment, Wait},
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
            let local = parent.local();
            match local.in_flight.track(child.run(graph, initial?)).await? {
                Ok(state) => Ok(state),
                Err(waits) => {
                    local.wait(waits).await;
                    Err(Error::new(ErrorKind::Paused, format!("the subgraph {key:?} has paused")))
                }
            }
        })
    }
}

/// A subgraph's final state, or else what it waits for.
type Ended<G> = Result<<G as Graph>::State, Vec<Wait>>;

struct Child<'a> {
    parent: &'a Task,
    key: &'a str,
    id: Id,
}

impl Child<'_> {
    async fn run<G: DurableGraph>(&self, graph: G, initial: G::State) -> Result<Ended<G>, Error> {
        if self.parent.scope.as_ref().is_some_and(|scope| scope.path.len() == MAX_NESTING) {
            let message = format!("subgraphs nest at most {MAX_NESTING} deep");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let (deps, local) = (graph.into_deps(), self.parent.local());
        let writer = &local.writer;
        let blame = |error: Error| error.at_step(0).in_subgraph(self.key);
        // A child that began anew could take another path, and meet the old one's effects on it.
        if writer.log().is_none() && !self.parent.may_be_retried() {
            return self.drive(Board::<G>::new(initial), deps, Volatile::default(), 0).await;
        }
        let (stored, path) = (writer.thread().step().child(self.id).cloned(), self.path());
        let keeper = |typed| StepWriter::<G>::of_subgraph(writer, local.task, self.id, path, typed);
        let (board, keeper) = match &stored {
            Some(child) => {
                let restored = Restored::of_child(child).map_err(blame)?;
                let (state, mut keeper) = keeper(Typed::restore(&restored).map_err(blame)?);
                keeper.go_on_from(&restored);
                (keeper.board(state, restored.head.next).map_err(blame)?, keeper)
            }
            None => {
                let (state, mut keeper) = keeper(Typed::new(initial));
                let board = Board::<G>::after(None, state, &deps).map_err(blame)?;
                keeper.begin_subgraph(&board).map_err(blame)?;
                (board, keeper)
            }
        };
        // Also for a try that timed out, which may have left its last commit in the outbox.
        writer.flush().await?;
        let step = keeper.step();
        self.drive(board, deps, keeper, step).await
    }

    fn path(&self) -> Vec<Segment> {
        let (node, task) = (self.parent.node.to_owned(), self.parent.index);
        let mut path = self.parent.path();
        path.push(Segment { node, task, key: self.key.to_owned() });
        path
    }

    async fn drive<G: DurableGraph>(
        &self,
        board: Board<G>,
        deps: Arc<G::Deps>,
        keeper: impl Keeper<G>,
        step: u64,
    ) -> Result<Ended<G>, Error> {
        let (parent, local) = (self.parent, self.parent.local());
        let mut scope = parent.scope.as_deref().cloned().unwrap_or_default();
        (scope.writer, scope.subgraph) = (Some(local.writer.clone()), Some(self.id));
        scope.may_be_retried = parent.may_be_retried();
        scope.path = self.path();
        scope.observer = Observer::of_run(G::TOPOLOGY.name, scope.thread());
        let watch = watch(&scope);
        let task = Task::new(Some(Arc::new(scope)), parent.limits, step, step);
        let mut machine = Machine::new(board, Ctx { deps, task }, keeper);
        machine.watch = watch;
        let halt = machine.drive().await;
        machine.report_end(&halt);
        match halt.map_err(|error| error.at_step(machine.cx.task.step).in_subgraph(self.key))? {
            Halt::Done => Ok(Ok(machine.board.into_state())),
            Halt::Waiting(mut parked) => {
                let waits = parked.iter().flat_map(|parked| parked.waits.iter().cloned()).collect();
                let mut thread = local.writer.thread();
                parked.retain(|parked| !thread.is_checking() && !parked.needs_next_pass());
                thread.park(parked).map(|()| Err(waits))
            }
            Halt::Stopped | Halt::Breakpoint => {
                Ok(Err(vec![Wait::for_next_pass(local.task.id, self.key.to_owned())]))
            }
        }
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
        owes_first_values: false,
    }))
}
