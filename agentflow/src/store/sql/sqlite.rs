use super::{Driver, Table, Value, schema};
use crate::{
    checkpoint::{Pending, Sqlite, StorageError},
    store::backend::{Row, Time},
};
use rusqlite::{CachedStatement, Connection, Params, params_from_iter, types};

pub(in crate::store) async fn open(sqlite: &Sqlite) -> Result<Table<Sqlite>, StorageError> {
    sqlite.database.write(|connection| Ok(connection.execute_batch(&schema("blob"))?)).await?;
    Ok(Table(sqlite.clone()))
}

fn bind(values: &[Value]) -> impl Params {
    params_from_iter(values.iter().map(|value| match value {
        Value::Bytes(bytes) => types::Value::Blob(bytes.clone()),
        Value::Integer(number) => number.map_or(types::Value::Null, types::Value::Integer),
    }))
}

fn prepare<'a>(on: &'a Connection, statement: &str) -> rusqlite::Result<CachedStatement<'a>> {
    // To SQLite `$2` is a name, numbered by where it first appears.
    on.prepare_cached(&statement.replace('$', "?"))
}

fn select<'a, T: Send + 'static>(
    sqlite: &'a Sqlite,
    statement: &'static str,
    values: Vec<Value>,
    read: fn(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> Pending<'a, Vec<T>> {
    Box::pin(sqlite.database.read(move |connection| {
        let mut statement = prepare(connection, statement)?;
        Ok(statement.query_map(bind(&values), read)?.collect::<Result<_, _>>()?)
    }))
}

impl Driver for Sqlite {
    fn rows(&self, statement: &'static str, values: Vec<Value>) -> Pending<'_, Vec<Row>> {
        select(self, statement, values, |row| {
            Ok(Row {
                path: row.get(0)?,
                value: row.get::<_, Vec<u8>>(1)?.into(),
                version: row.get(2)?,
                created: Time(row.get(3)?),
                updated: Time(row.get(4)?),
                expires: row.get::<_, Option<i64>>(5)?.map(Time),
            })
        })
    }

    fn paths(&self, statement: &'static str, values: Vec<Value>) -> Pending<'_, Vec<Vec<u8>>> {
        select(self, statement, values, |row| row.get(0))
    }

    fn change(&self, statement: &'static str, values: Vec<Value>) -> Pending<'_, usize> {
        Box::pin(
            self.database.write(move |connection| {
                Ok(prepare(connection, statement)?.execute(bind(&values))?)
            }),
        )
    }
}
