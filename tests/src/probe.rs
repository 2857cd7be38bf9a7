use agentflow::NodeError;
use std::sync::Arc;
use tokio::sync::watch;

/// Deps through which a test sees what its nodes do, and steers them.
#[derive(Clone, Default)]
pub struct Probe(Arc<watch::Sender<Marks>>);

#[derive(Default)]
struct Marks {
    seen: Vec<String>,
    switches: Vec<String>,
}

impl Probe {
    /// Notes that `what` happened.
    pub fn mark(&self, what: impl ToString) {
        self.0.send_modify(|marks| marks.seen.push(what.to_string()));
    }

    /// Notes that `node` ran, and fails if the switch `fail NODE` is on.
    pub fn run(&self, node: impl ToString) -> Result<(), NodeError> {
        let node = node.to_string();
        self.mark(&node);
        if self.is_on(&format!("fail {node}")) {
            return Err(format!("{node} failed").into());
        }
        Ok(())
    }

    /// Waits until `what` has happened.
    pub async fn after(&self, what: &str) {
        _ = self.0.subscribe().wait_for(|marks| marks.seen.iter().any(|seen| seen == what)).await;
    }

    /// All that has happened, in order.
    pub fn marks(&self) -> Vec<String> {
        self.0.borrow().seen.clone()
    }

    /// How often `what` has happened.
    pub fn count(&self, what: &str) -> usize {
        self.0.borrow().seen.iter().filter(|seen| *seen == what).count()
    }

    /// Turns these switches on, and all others off.
    pub fn switch(&self, on: &[&str]) -> &Self {
        self.0.send_modify(|marks| marks.switches = on.iter().map(ToString::to_string).collect());
        self
    }

    /// Whether a switch is on.
    pub fn is_on(&self, switch: &str) -> bool {
        self.0.borrow().switches.iter().any(|on| on == switch)
    }
}
