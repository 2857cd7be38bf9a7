//! A pretend payment service, which keeps its books in the store.

use agentflow::{prelude::*, store::Namespace};

pub struct Gateway {
    pub name: &'static str,
    pub down: bool,
    pub books: Namespace,
}

impl Gateway {
    /// Takes a payment and gives its receipt. As with a real service, a key is charged only once.
    pub async fn charge(&self, idempotency_key: &str, cents: u64) -> Result<String> {
        if self.down {
            println!("{} is down", self.name);
            return Err(format!("{} refused the connection", self.name).into());
        }
        if self.books.nested([self.name]).put_if_absent(idempotency_key, &cents).await? {
            println!("{} charged {cents} cents", self.name);
        }
        Ok(format!("{}-{}", self.name, &idempotency_key[..8]))
    }
}
