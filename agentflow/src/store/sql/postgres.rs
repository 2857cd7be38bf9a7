use super::{Driver, Table, Value, schema};
use crate::{
    checkpoint::{
        Pending, Postgres, StorageError,
        postgres::{self, column},
    },
    store::backend::{Row, Time},
};
use tokio_postgres::types::Type;

pub(in crate::store) async fn open(postgres: &Postgres) -> Result<Table<Postgres>, StorageError> {
    postgres.database.create_once("agentflow_store", &schema("bytea")).await?;
    Ok(Table(postgres.clone()))
}

fn bind(values: &[Value]) -> Vec<postgres::Value<'_>> {
    let typed = values.iter().map(|value| -> postgres::Value<'_> {
        match value {
            Value::Bytes(bytes) => (bytes, Type::BYTEA),
            Value::Integer(number) => (number, Type::INT8),
        }
    });
    typed.collect()
}

impl Driver for Postgres {
    fn rows(&self, statement: &'static str, values: Vec<Value>) -> Pending<'_, Vec<Row>> {
        let read = |row| {
            Ok(Row {
                path: column(&row, 0)?,
                value: column::<&[u8]>(&row, 1)?.into(),
                version: column(&row, 2)?,
                created: Time(column(&row, 3)?),
                updated: Time(column(&row, 4)?),
                expires: column::<Option<i64>>(&row, 5)?.map(Time),
            })
        };
        Box::pin(async move {
            self.database.query(statement, &bind(&values)).await?.into_iter().map(read).collect()
        })
    }

    fn paths(&self, statement: &'static str, values: Vec<Value>) -> Pending<'_, Vec<Vec<u8>>> {
        Box::pin(async move {
            let rows = self.database.query(statement, &bind(&values)).await?;
            rows.iter().map(|row| column(row, 0)).collect()
        })
    }

    fn change(&self, statement: &'static str, values: Vec<Value>) -> Pending<'_, usize> {
        let counted = format!(
            "WITH changed AS ({statement} RETURNING 1)
            SELECT count(*), agentflow_sync() IS NULL FROM changed"
        );
        Box::pin(async move {
            let changed: i64 = self.database.scalar(&counted, &bind(&values)).await?;
            Ok(changed.try_into().unwrap_or(usize::MAX))
        })
    }
}
