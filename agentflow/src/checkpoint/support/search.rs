//! A [`Query`] in the SQL that SQLite and Postgres share.
//!
//! Every index keeps the threads of one graph and one status together, as a *run*. A page is
//! merged from the first threads of each run that is asked for, so its cost does not depend on how
//! many threads there are in those runs or in others.

use super::{
    Schema,
    columns::{millis, millis_up},
    sql::{EVERY, OWNER},
};
use crate::checkpoint::{Order, Query, Status};

/// The names of all graphs, with one step through the index for each. `$1` is [`EVERY`].
pub(crate) const GRAPHS: &str = "
    WITH RECURSIVE graphs (name) AS (
        SELECT (SELECT graph FROM agentflow_index
            WHERE key = $1 AND value = $1 AND id IS NOT NULL ORDER BY graph LIMIT 1)
        UNION ALL
        SELECT (SELECT graph FROM agentflow_index
            WHERE key = $1 AND value = $1 AND id IS NOT NULL AND graph > name ORDER BY graph LIMIT 1)
        FROM graphs WHERE name IS NOT NULL
    )
    SELECT name FROM graphs WHERE name IS NOT NULL";

pub(crate) enum Parameter {
    Bytes(Vec<u8>),
    Text(String),
    Integer(i64),
}

/// All of a query but `unclaimed` and `limit`, as conditions on a table `t`.
pub(crate) struct Search {
    /// `$1` and on. The first is [`EVERY`].
    pub(crate) parameters: Vec<Parameter>,
    /// The graphs whose runs to read, or `None` for those that [`GRAPHS`] gives.
    pub(crate) graphs: Option<Vec<String>>,
    pub(crate) statuses: Vec<&'static str>,
    schema: Schema,
    table: &'static str,
    conditions: Vec<String>,
    /// The column that is sorted by before the id, if any is.
    time: Option<&'static str>,
    /// Whether the index that finds the threads has them in another order than the query's.
    must_sort: bool,
}

impl Search {
    /// `None` if no thread can meet the query.
    pub(crate) fn new(query: &Query, schema: Schema) -> Option<Self> {
        let is_wanted =
            |status: &Status| query.statuses.is_empty() || query.statuses.contains(status);
        let mut graphs = query.graphs.clone();
        graphs.sort_unstable();
        graphs.dedup();
        let created_at = if schema == Schema::V1 { "since" } else { "created_at" };
        let mut search = Self {
            parameters: vec![Parameter::Bytes(EVERY.into())],
            graphs: (!graphs.is_empty()).then_some(graphs),
            statuses: Status::ALL.into_iter().filter(is_wanted).map(Status::name).collect(),
            schema,
            table: "agentflow_threads",
            conditions: Vec::new(),
            time: match query.order {
                Order::Id => None,
                Order::Created => Some(created_at),
                Order::Changed => Some("since"),
            },
            must_sort: false,
        };
        match schema {
            Schema::V1 => search.scan(query)?,
            Schema::V2 => search.seek(query),
        }
        for (column, time) in [("since", query.changed_before), (created_at, query.created_before)]
        {
            if let Some(time) = time {
                let time = search.bind(Parameter::Integer(millis_up(time)));
                // In a function, the column cannot lead the planner to an index in another order.
                search.conditions.push(match search.time == Some(column) {
                    true => format!("t.{column} < {time}"),
                    false => format!("coalesce(t.{column}, 0) < {time}"),
                });
            }
        }
        if let Some(after) = &query.after {
            let id = search.bind(Parameter::Bytes(after.id.clone().into()));
            let condition = match search.time {
                None => format!("t.id > {id}"),
                Some(column) => {
                    let time = search.bind(Parameter::Integer(millis(after.time)));
                    format!("(t.{column}, t.id) < ({time}, {id})")
                }
            };
            search.conditions.push(condition);
        }
        (query.limit > 0).then_some(search)
    }

    /// Schema 1 has no index by graph, and its threads have no label, owner or expiry.
    fn scan(&mut self, query: &Query) -> Option<()> {
        if !query.labels.is_empty() || query.owner.is_some() || query.expired_by.is_some() {
            return None;
        }
        if let Some(graphs) = self.graphs.replace(vec![String::new()]) {
            let names: Vec<_> =
                graphs.into_iter().map(|it| self.bind(Parameter::Text(it))).collect();
            self.conditions.push(format!("t.graph IN ({})", names.join(", ")));
        }
        if let Some(now) = query.due_by {
            let now = self.bind(Parameter::Integer(millis(now)));
            self.conditions.push(format!(
                "(wake_at IS NOT NULL OR awaits_signal) AND (wake_at <= {now}
                    OR awaits_signal AND EXISTS (SELECT 1 FROM agentflow_inbox WHERE thread = t.id))"
            ));
        }
        Some(())
    }

    fn seek(&mut self, query: &Query) {
        let owner = query.owner.iter().map(|owner| (OWNER, owner.as_bytes()));
        let labels = query.labels.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes()));
        let mut labels = owner.chain(labels);
        for (column, now) in [("due_at", query.due_by), ("expires_at", query.expired_by)] {
            if let Some(now) = now {
                let now = self.bind(Parameter::Integer(millis(now)));
                self.conditions.push(format!("t.{column} <= {now}"));
                (self.table, self.must_sort) = ("agentflow_summaries", true);
            }
        }
        if !self.must_sort {
            let (key, value) = self.bind_label(labels.next().unwrap_or((EVERY, EVERY)));
            let sorted = self.time.unwrap_or("id");
            self.table = "agentflow_index";
            self.conditions
                .push(format!("t.key = {key} AND t.value = {value} AND t.{sorted} IS NOT NULL"));
        }
        for label in labels {
            let (key, value) = self.bind_label(label);
            self.conditions.push(format!(
                "(SELECT value FROM agentflow_index WHERE number = t.number AND key = {key}) = {value}"
            ));
        }
    }

    fn bind(&mut self, parameter: Parameter) -> String {
        self.parameters.push(parameter);
        format!("${}", self.parameters.len())
    }

    fn bind_label(&mut self, (key, value): (&[u8], &[u8])) -> (String, String) {
        (self.bind(Parameter::Bytes(key.into())), self.bind(Parameter::Bytes(value.into())))
    }

    /// Selects the `id` and the `time` of one run's threads, in order. The arguments are SQL.
    pub(crate) fn run(&self, graph: &str, status: &str, also: &str) -> String {
        let Self { table, conditions, .. } = self;
        let mut all = vec![format!("t.status = {status}")];
        all.extend((self.schema == Schema::V2).then(|| format!("t.graph = {graph}")));
        all.extend(conditions.iter().cloned());
        let time = self.time.map_or("0".to_owned(), |column| format!("t.{column}"));
        let order = match self.time {
            Some(_) => format!("{time} DESC, t.id DESC"),
            // A plain `id` would tempt the planner to walk through all threads by their ids.
            None if self.must_sort => "substr(t.id, 1)".to_owned(),
            None => "t.id".to_owned(),
        };
        let all = all.join(" AND ");
        format!("SELECT t.id, {time} AS time FROM {table} t WHERE {all} {also} ORDER BY {order}")
    }

    /// Whether the page begins with the highest time and id, and not with the lowest id.
    pub(crate) fn is_descending(&self) -> bool {
        self.time.is_some()
    }
}
