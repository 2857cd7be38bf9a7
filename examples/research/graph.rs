//! Notes on each file (the map), one answer from them (the reduce), and a gate on that answer.

use agentflow::{
    agent::{
        Finish, ModelExt, RemoteModel, Reply, Request, Usage,
        patterns::{Balance, QualityGate, Review, TokenBudget, Verdict},
    },
    prelude::*,
    store::Namespace,
};
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 64 << 10;

const READ: &str = "List briefly what this file says that bears on the question, and no more.";
const WRITE: &str = "Answer the question from the notes alone, and name the files that you use.";
const REVIEW: &str = "Pass the draft only if it answers the question, names its files, and claims \
    nothing that the notes do not support.";

pub struct Deps {
    pub model: RemoteModel,
    pub notes: Namespace,
    pub tries: u32,
    pub tokens: u64,
}

#[derive(State, Default, Serialize, Deserialize)]
pub struct Research {
    pub question: String,
    pub files: Vec<PathBuf>,
    #[reducer(append)]
    pub notes: Vec<String>,
    pub draft: String,
    pub gate: QualityGate,
    #[reducer(with = TokenBudget::spend, update = Usage)]
    pub budget: TokenBudget,
}

graph! {
    pub Researcher<Research, Deps> {
        START -> for file in &state.files { read(file.clone()) } else { write };
        #[concurrency(4)]
        read(PathBuf) -> write;
        write -> review;
        review -> match state.gate.verdict(deps.tries) {
            Verdict::Pass => END,
            Verdict::Retry if state.budget.balance(deps.tokens) == Balance::Enough => write,
            Verdict::Retry | Verdict::Escalate => escalate,
        };
        escalate -> if state.gate.feedback().is_some() { write } else { END };
    }
}

async fn read(
    state: &Research,
    file: &Path,
    cx: &Ctx<Deps>,
) -> Result<Update![Research: notes, budget]> {
    let Deps { model, notes, .. } = cx.deps();
    let text = text_of(file).await.map_err(|cause| format!("{}: {cause}", file.display()))?;
    let prompt = format!("Question: {}\n\nThe file:\n{text}", state.question);
    let mut usage = Usage::default();
    let take_notes = async {
        let reply = whole(model.reply(Request::user(&prompt).system(READ)).await?)?;
        usage = reply.usage;
        Ok(reply.text)
    };
    let note = notes.cached(&(READ, &prompt), take_notes).await?;
    let note = format!("Notes on {}:\n{note}", file.display());
    Ok(Research::update().notes([note]).budget(usage))
}

async fn write(state: &Research, cx: &Ctx<Deps>) -> Result<ResearchUpdate> {
    let mut prompt = briefing(state);
    if let Some(feedback) = state.gate.feedback() {
        prompt += &format!("\n\nYour last draft:\n{}\n\nWhat to change:\n{feedback}", state.draft);
    }
    let reply = whole(cx.deps().model.reply(Request::user(prompt).system(WRITE)).await?)?;
    Ok(Research::update().draft(reply.text).budget(reply.usage))
}

async fn review(state: &Research, cx: &Ctx<Deps>) -> Result<ResearchUpdate> {
    let request = Request::user(format!("{}\n\nThe draft:\n{}", briefing(state), state.draft));
    let (review, usage) =
        cx.deps().model.extract_with_usage::<Review>(request.system(REVIEW)).await?;
    Ok(Research::update().gate(state.gate.after(review)).budget(usage))
}

async fn escalate(state: &Research, cx: &Ctx<Deps>) -> Result<ResearchUpdate> {
    let feedback = state.gate.feedback().unwrap_or_default();
    let shown = format!("{}\n\nThis draft did not pass: {feedback}", state.draft);
    let review: Review = cx.interrupt("review", &shown).await?;
    Ok(Research::update().gate(state.gate.after(review)))
}

fn briefing(state: &Research) -> String {
    format!("Question: {}\n\n{}", state.question, state.notes.join("\n\n"))
}

fn whole(reply: Reply) -> Result<Reply> {
    match reply.finish {
        Finish::Complete => Ok(reply),
        finish => Err(format!("the model's reply is not whole ({finish:?})").into()),
    }
}

async fn text_of(file: &Path) -> Result<String> {
    let metadata = tokio::fs::metadata(file).await?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(format!("it is not a file of at most {MAX_FILE_BYTES} bytes").into());
    }
    Ok(tokio::fs::read_to_string(file).await?)
}
