//! The state, nodes and rules of one order.

use crate::gateway::Gateway;
use agentflow::prelude::*;
use std::time::{Duration, SystemTime};

/// Larger orders need a person's approval.
const TRUSTED_CENTS: u64 = 10_000;

pub struct Gateways {
    pub primary: Gateway,
    pub backup: Gateway,
}

#[derive(State, Default, Serialize, Deserialize)]
pub struct Order {
    pub cents: u64,
    pub approve_within: Duration,
    pub receipt: Option<String>,
    pub problem: Option<String>,
    pub closed_as: String,
}

graph! {
    /// Gets an order approved and paid for, or cancels it.
    pub Checkout<Order, Gateways> {
        START -> if state.cents > TRUSTED_CENTS { approve } else { charge };
        approve -> if state.problem.is_none() { charge } else { cancel };
        #[retry(2)] #[on_error(unpaid)]
        charge -> if state.receipt.is_some() { ship } else { charge_backup };
        #[retry(2)] #[on_error(unpaid)]
        charge_backup -> if state.receipt.is_some() { ship } else { cancel };
        ship -> END;
        cancel -> END;
    }
}

async fn approve(order: &Order, cx: &Ctx<Gateways>) -> Result<OrderUpdate> {
    let deadline = SystemTime::now() + order.approve_within;
    let problem = match cx.interrupt("approve", &order.cents).until(deadline).await? {
        Some(true) => None,
        Some(false) => Some("it was rejected"),
        None => Some("nobody approved it in time"),
    };
    Ok(Order::update().problem(problem.map(String::from)))
}

async fn charge(order: &Order, cx: &Ctx<Gateways>) -> Result<OrderUpdate> {
    pay(&cx.deps().primary, order, cx).await
}

// These gateways fail only before they take the money. Where a failure leaves that open, as a
// timeout does, void the first payment before trying another.
async fn charge_backup(order: &Order, cx: &Ctx<Gateways>) -> Result<OrderUpdate> {
    pay(&cx.deps().backup, order, cx).await
}

async fn pay(gateway: &Gateway, order: &Order, cx: &Ctx<Gateways>) -> Result<OrderUpdate> {
    // The key is the same across retries and crashes, so the customer pays once.
    let receipt = gateway.charge(&cx.idempotency_key("charge"), order.cents).await?;
    Ok(Order::update().receipt(receipt).problem(None))
}

fn unpaid(error: NodeError) -> OrderUpdate {
    Order::update().problem(error.to_string())
}

async fn ship(order: &Order, _: &Ctx<Gateways>) -> Result<OrderUpdate> {
    let receipt = order.receipt.as_deref().ok_or("the order is not paid for")?;
    Ok(Order::update().closed_as(format!("shipped, with receipt {receipt}")))
}

async fn cancel(order: &Order, _: &Ctx<Gateways>) -> Result<OrderUpdate> {
    let problem = order.problem.as_deref().unwrap_or("no reason was given");
    Ok(Order::update().closed_as(format!("cancelled: {problem}")))
}
