//! One thread for what must go on whatever the caller's runtime is doing: renewing and releasing
//! claims, and listening for changes. Nothing that runs on it may block.

use std::sync::LazyLock;
use tokio::{
    runtime::{Builder, Handle},
    task::JoinHandle,
};

static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("the system refuses a runtime for agentflow's leases");
    let handle = runtime.handle().clone();
    let thread = std::thread::Builder::new().name("agentflow-storage".to_owned());
    thread
        .spawn(move || runtime.block_on(std::future::pending::<()>()))
        .expect("the system refuses a thread for agentflow's leases");
    handle
});

/// A connection that the task opens is served by this thread too.
pub(crate) fn spawn<T: Send + 'static>(
    task: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    RUNTIME.spawn(task)
}
