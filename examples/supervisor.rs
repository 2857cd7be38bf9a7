//! A supervisor hands jobs to specialists, round after round, and answers from their reports.
//!
//! Each specialist is a tool loop in a subgraph. It is given its brief and nothing else, and only
//! its report comes back, so no history is copied from graph to graph.

#[path = "support/folder.rs"]
mod folder;
#[path = "support/model.rs"]
mod model;
#[path = "support/show.rs"]
mod show;

use agentflow::{
    agent::{Agent, Conversation, Model, ModelExt, Request, Tool, ToolLoop, Usage},
    prelude::*,
};
use clap::Parser;
use schemars::JsonSchema;
use std::{env, process::ExitCode, sync::Arc};

const MAX_ROUNDS: u32 = 4;

const SUPERVISE: &str = "You lead two specialists. The reader looks at the files in a folder, and \
    the calculator does arithmetic. Each sees only its brief. Reply in JSON with the `jobs` that \
    can start now, each a `specialist` and a `brief`, or with none once the reports settle the task.";

#[derive(State, Default, Serialize, Deserialize)]
struct Project {
    task: String,
    jobs: Vec<Job>,
    answer: String,
    #[reducer(append)]
    reports: Vec<String>,
    #[reducer(sum)]
    rounds: u32,
    #[reducer(sum)]
    usage: Usage,
}

#[derive(Deserialize, JsonSchema)]
struct Plan {
    jobs: Vec<Job>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Job {
    specialist: Specialist,
    brief: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Specialist {
    Reader,
    Calculator,
}

struct Staff {
    model: Arc<dyn Model>,
    reader: ToolLoop,
    calculator: ToolLoop,
}

graph! {
    Team<Project, Staff> {
        START -> supervise;
        supervise -> for job in &state.jobs { consult(job.clone()) } else { conclude };
        #[subgraph(ToolLoop)] #[concurrency(4)]
        consult(Job) -> if state.rounds < MAX_ROUNDS { supervise } else { conclude };
        conclude -> END;
    }
}

async fn supervise(state: &Project, cx: &Ctx<Staff>) -> Result<ProjectUpdate> {
    let (Plan { jobs }, usage) =
        cx.deps().model.extract_with_usage(briefing(state).system(SUPERVISE)).await?;
    Ok(Project::update().jobs(jobs).rounds(1).usage(usage))
}

async fn consult(
    _: &Project,
    job: &Job,
    cx: &Ctx<Staff>,
) -> Result<Update![Project: reports, usage]> {
    let (name, specialist) = match job.specialist {
        Specialist::Reader => ("reader", &cx.deps().reader),
        Specialist::Calculator => ("calculator", &cx.deps().calculator),
    };
    let done = cx.subgraph(name, specialist, Conversation::say(&job.brief)).await?;
    let found = done.final_reply().map_or("I ran out of turns.", |reply| &reply.text);
    let report = format!("The {name} was asked: {}\nIt reports: {found}", job.brief);
    Ok(Project::update().push_reports(report).usage(done.usage))
}

async fn conclude(state: &Project, cx: &Ctx<Staff>) -> Result<ProjectUpdate> {
    let request = briefing(state).system("Settle the task from the reports.");
    let reply = cx.deps().model.reply_in(cx, request).await?;
    Ok(Project::update().answer(reply.text).usage(reply.usage))
}

fn briefing(state: &Project) -> Request<'static> {
    Request::user(format!("The task: {}\n\n{}", state.task, state.reports.join("\n\n")))
}

#[derive(Deserialize, JsonSchema)]
struct Calculation {
    left: f64,
    operator: Operator,
    right: f64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

async fn calculate(Calculation { left, operator, right }: Calculation) -> Result<f64> {
    let result = match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide => left / right,
    };
    if result.is_finite() { Ok(result) } else { Err("the result is not a finite number".into()) }
}

/// Settles a task with a team: one specialist reads the current folder, and one calculates.
#[derive(Parser)]
#[command(name = "supervisor")]
struct Arguments {
    #[command(flatten)]
    model: model::ModelOptions,
    /// What to find out.
    task: String,
}

#[tokio::main]
async fn main() -> ExitCode {
    model::exit_code(run(Arguments::parse()).await)
}

async fn run(Arguments { model, task }: Arguments) -> Result<()> {
    let model = Arc::new(model.build()?);
    let specialist = Agent::new(model.clone())
        .instructions("Use your tools, then report briefly.")
        .max_turns(10);
    let reader = ToolLoop::new(specialist.clone().tools(folder::tools(env::current_dir()?)?));
    let calculator =
        ToolLoop::new(specialist.tool(Tool::new("calculate", "Does one operation.", calculate)));

    let run = Team::new(Staff { model, reader, calculator }).run(Project::update().task(task));
    let project = show::show(run.stream(StreamMode::CUSTOM).await?).await?;
    eprintln!("[{} reports, {} tokens]", project.reports.len(), project.usage.total());
    Ok(())
}
