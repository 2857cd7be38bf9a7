//! Nothing here takes a state, a payload or an error's message, which may quote either. Labels are
//! the names of graphs and nodes, so their number is fixed at compile time.

use crate::{error::ErrorKind, plumbing::lock};
use metrics::{Label, Unit, counter, describe_counter, describe_histogram, histogram};
use std::{
    sync::{Arc, Mutex, Once},
    time::Instant,
};
use tracing::{Level, Span, field, info_span};

const TARGET: &str = "agentflow";

/// The names of the counter and the histogram of one kind of part.
type Meters = (&'static str, &'static str);

const RUNS: Meters = ("agentflow_runs_total", "agentflow_run_seconds");
const STEPS: Meters = ("agentflow_steps_total", "agentflow_step_seconds");
const TASKS: Meters = ("agentflow_tasks_total", "agentflow_task_seconds");
const COMMITS: Meters = ("agentflow_commits_total", "agentflow_commit_seconds");
const RETRIES: &str = "agentflow_retries_total";

fn describe() {
    for ((total, seconds), what) in
        [(RUNS, "run"), (STEPS, "step"), (TASKS, "task"), (COMMITS, "commit")]
    {
        describe_counter!(total, format!("How many {what}s have ended, by outcome"));
        describe_histogram!(seconds, Unit::Seconds, format!("How long a {what} took"));
    }
    describe_counter!(RETRIES, "How many failed tries were followed by another");
}

/// `metrics` does not say whether a recorder is installed, but its stand-in alone holds nothing.
#[inline]
fn has_recorder() -> bool {
    metrics::with_recorder(|recorder| size_of_val(recorder) > 0)
}

pub struct Observer {
    graph: &'static str,
    step: Mutex<Option<Part>>,
    run: Mutex<Option<Part>>,
}

/// A run, step, task or commit under way. One that is dropped before its end was cancelled.
pub struct Part {
    span: Span,
    meters: Meters,
    labels: Vec<Label>,
    outcome: &'static str,
    started: Instant,
}

impl Observer {
    #[inline]
    pub fn of_run(graph: &'static str, thread: Option<&str>) -> Option<Arc<Self>> {
        let is_heard = has_recorder() || tracing::span_enabled!(target: TARGET, Level::INFO);
        is_heard.then(|| Self::begin(graph, thread))
    }

    #[cold]
    fn begin(graph: &'static str, thread: Option<&str>) -> Arc<Self> {
        static DESCRIBED: Once = Once::new();
        if has_recorder() {
            DESCRIBED.call_once(describe);
        }
        let span = info_span!(target: TARGET, "run", graph, thread, outcome = field::Empty, error = field::Empty);
        let run = Part::begin(span, RUNS, graph, None);
        Arc::new(Self { graph, step: Mutex::new(None), run: Mutex::new(Some(run)) })
    }

    pub fn begin_step(&self, step: u64) {
        let run = Self::span_of(&self.run);
        let span = info_span!(target: TARGET, parent: &run, "step", step, outcome = field::Empty, error = field::Empty);
        *lock(&self.step) = Some(Part::begin(span, STEPS, self.graph, None));
    }

    pub fn task(&self, node: &'static str, task: usize) -> Part {
        let step = Self::span_of(&self.step);
        let span = info_span!(target: TARGET, parent: &step, "node", node, task, outcome = field::Empty, error = field::Empty);
        Part::begin(span, TASKS, self.graph, Some(node))
    }

    pub fn commit(&self) -> Part {
        let step = Self::span_of(&self.step);
        let span = info_span!(target: TARGET, parent: &step, "commit", outcome = field::Empty, error = field::Empty);
        Part::begin(span, COMMITS, self.graph, None)
    }

    pub fn retry(&self, node: &'static str, attempt: u32) {
        tracing::warn!(target: TARGET, node, attempt, "a try failed, and another follows");
        counter!(RETRIES, "graph" => self.graph, "node" => node).increment(1);
    }

    pub fn end_step(&self) {
        Self::end_part(&self.step, Ok("done"));
    }

    /// Ends the run, and the step that it ended in.
    pub fn end(&self, outcome: Result<&'static str, ErrorKind>) {
        Self::end_part(&self.step, outcome);
        Self::end_part(&self.run, outcome);
    }

    fn span_of(part: &Mutex<Option<Part>>) -> Span {
        lock(part).as_ref().map_or_else(Span::none, |part| part.span.clone())
    }

    fn end_part(part: &Mutex<Option<Part>>, outcome: Result<&'static str, ErrorKind>) {
        if let Some(part) = lock(part).take() {
            part.end(outcome);
        }
    }
}

impl Part {
    fn begin(span: Span, meters: Meters, graph: &'static str, node: Option<&'static str>) -> Self {
        let node = node.map(|node| Label::from_static_parts("node", node));
        let labels = [Label::from_static_parts("graph", graph)].into_iter().chain(node).collect();
        Self { span, meters, labels, outcome: "cancelled", started: Instant::now() }
    }

    pub(super) fn enter(&self) -> impl Sized {
        self.span.enter()
    }

    pub fn end(mut self, outcome: Result<&'static str, ErrorKind>) {
        self.outcome = outcome.unwrap_or("failed");
        if let Err(kind) = outcome {
            self.span.record("error", field::debug(kind));
        }
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        let ((total, seconds), mut labels) = (self.meters, std::mem::take(&mut self.labels));
        self.span.record("outcome", self.outcome);
        histogram!(seconds, labels.clone()).record(self.started.elapsed());
        labels.push(Label::from_static_parts("outcome", self.outcome));
        counter!(total, labels).increment(1);
    }
}

/// The span that work is in, and its subscriber, for another thread to go on in.
#[derive(Clone)]
pub struct CurrentSpan(Span, tracing::Dispatch);

impl CurrentSpan {
    pub fn get() -> Self {
        Self(Span::current(), tracing::dispatcher::get_default(Clone::clone))
    }

    pub fn enter(&self) -> impl Sized {
        let subscriber = tracing::dispatcher::set_default(&self.1);
        (self.0.enter(), subscriber)
    }
}
