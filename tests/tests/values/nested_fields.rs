//! A stored field that the code no longer knows is an error, wherever it sits.

use crate::*;
use agentflow::state::Retired;
use serde_json::{Value, json};

/// Every place in which a `Customer` with these fields can sit.
macro_rules! customers {
    ($name:ident { $($fields:tt)* }) => {
        release!($name {
            pub plain: Option<Customer>,
            #[reducer(merge(append))] pub by_town: HashMap<String, Vec<Customer>>,
            pub external: Option<External>,
            pub internal: Vec<Internal>,
            pub adjacent: Option<Adjacent>,
            pub untagged: Option<Untagged>,
            pub flat: Option<Flat>,
        }
        #[derive(Debug, Serialize, Deserialize)]
        pub struct Customer { pub name: String, $($fields)* }
        #[derive(Debug, Serialize, Deserialize)]
        pub enum External { Firm { name: String, $($fields)* } }
        #[derive(Debug, Serialize, Deserialize)]
        #[serde(tag = "kind")]
        pub enum Internal { Bank { iban: String }, Firm { name: String, $($fields)* } }
        #[derive(Debug, Serialize, Deserialize)]
        #[serde(tag = "t", content = "c")]
        pub enum Adjacent { Firm(Customer) }
        #[derive(Debug, Serialize, Deserialize)]
        #[serde(untagged)]
        pub enum Untagged { Number(u8), Firm(Vec<Customer>) }
        #[derive(Debug, Serialize, Deserialize)]
        pub struct Flat { id: u8, #[serde(flatten)] customer: Customer }
        );
    };
}

customers!(first { iban: Option<String> });
customers!(renamed_badly { account: Option<String> });
customers!(removed {});
customers!(renamed { #[serde(alias = "iban")] account: Option<String> });
customers!(retired { iban: Retired });
customers!(sparse { #[serde(skip_serializing_if = "is_long")] iban: Option<String> });

fn is_long(iban: &Option<String>) -> bool {
    iban.as_ref().is_some_and(|iban| iban.len() > 2)
}

/// An update for each place, and the path of its `iban`.
fn places(iban: Value) -> [(Value, &'static str); 7] {
    let firm = json!({ "name": "Ada", "iban": iban });
    let bank = json!({ "kind": "Bank", "iban": "DE00" });
    [
        (json!({ "plain": firm }), "`plain.iban`"),
        (json!({ "by_town": { "Bonn": [firm] } }), "`by_town.Bonn[0].iban`"),
        (json!({ "external": { "Firm": firm } }), "`external.Firm.iban`"),
        (
            json!({ "internal": [bank, { "kind": "Firm", "name": "Ada", "iban": iban }] }),
            "`internal[1].iban`",
        ),
        (json!({ "adjacent": { "t": "Firm", "c": firm } }), "`adjacent.c.iban`"),
        (json!({ "untagged": [firm] }), "`untagged[0].iban`"),
        (json!({ "flat": { "id": 1, "name": "Ada", "iban": iban } }), "`flat.iban`"),
    ]
}

async fn stored(update: Value) -> Storage {
    let storage = storage();
    first::on(&storage).thread("t").run(serde_json::from_value(update).unwrap()).await.unwrap();
    storage
}

#[tokio::test]
async fn verify_names_an_unknown_field_at_any_depth() {
    for (update, path) in places(json!("DE89")) {
        let storage = stored(update).await;
        strands(renamed_badly::on(&storage), path).await;
        strands(removed::on(&storage), path).await;
        assert!(format!("{:?}", state(&first::on(&storage).thread("t")).await).contains("DE89"));
    }
}

#[tokio::test]
async fn an_alias_keeps_the_value_and_retired_drops_it() {
    for (update, _) in places(json!("DE89")) {
        let storage = stored(update.clone()).await;
        assert!(sparse::on(&storage).verify().await.unwrap().is_empty());
        let thread = renamed::on(&storage).thread("t");
        thread.run(renamed::Case::update()).await.unwrap();
        let read = state(&renamed_badly::on(&storage).thread("t")).await;
        assert!(format!("{read:?}").contains(r#"account: Some("DE89")"#), "{read:?}");

        let storage = stored(update).await;
        retired::on(&storage).thread("t").run(retired::Case::update()).await.unwrap();
        assert!(format!("{:?}", state(&removed::on(&storage).thread("t")).await).contains("Ada"));
    }
}

#[tokio::test]
async fn an_unknown_field_that_is_null_loses_nothing() {
    for (update, _) in places(Value::Null) {
        assert!(removed::on(&stored(update).await).verify().await.unwrap().is_empty());
    }
}

release!(moved { pub flat: Option<Outer> }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    pub enum Outer { Order { buyer: first::Customer } }
);
release!(moved_and_cut { pub flat: Option<Outer> }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    pub enum Outer { Order { #[serde(alias = "buyer")] client: removed::Customer } }
);
release!(migrated #[state(version = 2, migrate = keep_name)] { pub name: String }
    #[derive(Deserialize)]
    struct Old { plain: removed::Customer }
    fn keep_name(old: Old) -> Case { Case { name: old.plain.name } }
);

#[tokio::test]
async fn an_unknown_field_is_found_under_an_alias_and_by_a_migration() {
    let (firm, storage) = (json!({ "name": "Ada", "iban": "DE89" }), storage());
    let update = json!({ "flat": { "kind": "Order", "buyer": firm } });
    moved::on(&storage).thread("t").run(serde_json::from_value(update).unwrap()).await.unwrap();
    strands(moved_and_cut::on(&storage), "`flat.buyer.iban`").await;

    strands(migrated::on(&stored(json!({ "plain": firm })).await), "has no field `plain.iban`")
        .await;
}

async fn bill<T>(_: &first::Case, _: &T, _: &Ctx) -> Result<first::CaseUpdate> {
    Ok(first::Case::update())
}

fn item<T: serde::de::DeserializeOwned>() -> T {
    serde_json::from_value(json!({ "kind": "Firm", "name": "Ada", "iban": "DE89" })).unwrap()
}

graph! { Billing<first::Case> { START -> bill(item()); bill(first::Internal) -> END; } }
graph! { #[alias(Billing)] Later<first::Case> { START -> bill(item()); bill(removed::Internal) -> END; } }

#[tokio::test]
async fn an_unknown_field_is_found_in_an_item_of_the_frontier() {
    let storage = storage();
    let thread = Billing::new().checkpointer(storage.clone()).thread("t");
    thread.run(first::Case::update()).pause_before([BillingNode::Bill]).await.unwrap();
    let words = "`bill` does not fit the node: the stored field `iban`";
    strands(Later::new().checkpointer(storage), words).await;
}
