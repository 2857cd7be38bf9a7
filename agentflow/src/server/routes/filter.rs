//! The language in which clients filter the store's items.

use crate::server::refusal::{Refusal, Reply};
use serde_json::{Map, Value};
use std::cmp::Ordering;

/// One test of a filter.
pub enum Condition {
    /// The value must compare with this one in a way that the function accepts.
    Compares(Value, fn(Option<Ordering>) -> bool),
    /// This field of the value must pass all these tests.
    Field(String, Vec<Condition>),
}

impl Condition {
    pub fn all(filter: Map<String, Value>) -> Reply<Vec<Self>> {
        filter.into_iter().map(|(key, operand)| Self::new(key, operand)).collect()
    }

    fn new(key: String, operand: Value) -> Reply<Self> {
        let accepts: fn(Option<Ordering>) -> bool = match &*key {
            "$eq" => |order| order == Some(Ordering::Equal),
            "$ne" => |order| order != Some(Ordering::Equal),
            "$gt" => |order| order.is_some_and(Ordering::is_gt),
            "$gte" => |order| order.is_some_and(Ordering::is_ge),
            "$lt" => |order| order.is_some_and(Ordering::is_lt),
            "$lte" => |order| order.is_some_and(Ordering::is_le),
            other if other.starts_with('$') => {
                return Err(Refusal::invalid(format_args!("`filter`: `{key}` is not supported")));
            }
            _ => {
                let conditions = match operand {
                    Value::Object(filter) => Self::all(filter)?,
                    operand => vec![Self::new("$eq".to_owned(), operand)?],
                };
                return Ok(Self::Field(key, conditions));
            }
        };
        Ok(Self::Compares(operand, accepts))
    }

    pub fn holds(&self, value: &Value) -> bool {
        match self {
            Self::Compares(operand, accepts) => accepts(compare(value, operand)),
            Self::Field(name, conditions) => {
                let field = &value[name];
                conditions.iter().all(|it| it.holds(field))
            }
        }
    }
}

fn compare(value: &Value, operand: &Value) -> Option<Ordering> {
    match (value, operand) {
        _ if value == operand => Some(Ordering::Equal),
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64().partial_cmp(&b.as_f64())
        }
        (Value::Number(a), Value::Number(b)) => Some(a.as_i128().cmp(&b.as_i128())),
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        _ => None,
    }
}
