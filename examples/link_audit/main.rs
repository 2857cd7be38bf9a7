//! Checks the relative links and anchors of the Markdown files in a folder, durably.
//!
//! Kill it and start it again, and it goes on from its last committed step. It proposes fixes for
//! near misses and exits; a later `--approve` applies them.

mod anchors;
mod audit;
mod check;
mod markdown;

use agentflow::{NodeName, RunStream, Snapshot, Thread, checkpoint::Sqlite, prelude::*};
use audit::{Audit, Auditor, AuditorNode};
use check::{Folder, quoted};
use clap::Parser;
use std::{
    fs,
    path::{Component, Path, PathBuf},
    process::ExitCode,
};

/// Checks the relative links and anchors of the Markdown files in a folder.
///
/// Exits with 0 if all is well, 1 if something is broken, and 2 if the audit itself failed.
#[derive(Parser)]
#[command(name = "link_audit")]
struct Arguments {
    /// The folder. Files that git ignores are skipped.
    dir: PathBuf,
    /// Apply the fixes that the last audit of this folder proposed.
    #[arg(long)]
    approve: bool,
    /// The SQLite file for checkpoints, outside the folder [default: in the user's cache folder]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    run(Arguments::parse()).await.unwrap_or_else(|error| {
        eprintln!("link_audit: {error}");
        ExitCode::from(2)
    })
}

async fn run(Arguments { dir, approve, db }: Arguments) -> Result<ExitCode> {
    let root = dir.canonicalize().and_then(|root| fs::read_dir(&root).map(|_| root));
    let root =
        root.map_err(|error| format!("cannot open the folder {}: {error}", dir.display()))?;
    let checkpoints = Sqlite::open(database(db, &root)?).await?;
    let thread = Auditor::new(Folder::new(root.clone()))
        .checkpointer(checkpoints)
        .thread(root.to_string_lossy());

    let before = thread.snapshot().await?;
    let run = match before {
        Some(Snapshot { questions, .. }) if approve && !questions.is_empty() => {
            thread.answer(&questions[0].id, true)
        }
        Some(Snapshot { status, step, next, .. }) if goes_on(status, &next, approve) => {
            eprintln!("going on from step {step}");
            thread.resume()
        }
        _ if approve => {
            return Err("no fixes wait for approval; run without --approve first".into());
        }
        // The files may have changed since any earlier proposal, so start afresh.
        _ => {
            thread.delete().await?;
            thread.run(Audit::update())
        }
    };
    show_progress(run.step_limit(u64::MAX).stream(StreamMode::CUSTOM).await?).await?;
    report(&thread).await
}

/// Whether this invocation takes up where the last one ended.
fn goes_on(status: Status, next: &[NodeName], approve: bool) -> bool {
    let is_fixing = next == [AuditorNode::Review] || next == [AuditorNode::Apply];
    match status {
        Status::Running => !approve || is_fixing,
        // A fix that cannot be written must not stand in the way of a new audit.
        Status::Failed => approve == is_fixing,
        _ => false,
    }
}

fn database(given: Option<PathBuf>, root: &Path) -> Result<PathBuf> {
    let default = || dirs::cache_dir().map(|cache| cache.join("agentflow").join("link_audit.db"));
    let file =
        std::path::absolute(given.or_else(default).ok_or("name a checkpoint file with --db")?)?;
    // Part by part, since the end of the path may not exist yet.
    let file = file.components().fold(PathBuf::new(), |mut real, part| {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
        real.canonicalize().unwrap_or(real)
    });
    if file.starts_with(root) {
        return Err(format!(
            "{} is inside the folder; name another file with --db",
            file.display()
        )
        .into());
    }
    file.parent().map(fs::create_dir_all).transpose()?;
    Ok(file)
}

async fn show_progress(mut events: RunStream<Audit>) -> Result<()> {
    while let Some(event) = events.next().await {
        if let Event::Custom { value, .. } = event? {
            let (checked, total): (usize, usize) = value.decode()?;
            eprintln!("checked {checked} of {total} files");
        }
    }
    Ok(())
}

async fn report(thread: &Thread<Auditor>) -> Result<ExitCode> {
    let Snapshot { state, questions, .. } =
        thread.snapshot().await?.ok_or("the audit was deleted")?;
    let mut broken = 0;
    for problem in &state.problems {
        match &problem.fix {
            Some(fix) if state.fixed.contains(&(problem.file.clone(), fix.from.clone())) => {
                println!(
                    "{}: fixed: {} is now {}",
                    problem.place(),
                    quoted(&fix.from),
                    quoted(&fix.to)
                );
                continue;
            }
            Some(fix) if state.approved => println!(
                "{problem}; not changed to {}, as the file has changed, is not UTF-8, or lies elsewhere",
                quoted(&fix.to)
            ),
            Some(fix) => println!("{problem}; did you mean {}?", quoted(&fix.to)),
            None => println!("{problem}"),
        }
        broken += 1;
    }
    println!("Markdown files: {}, problems: {broken}", state.files.len());
    if !questions.is_empty() {
        println!("To apply the proposed fixes, run this again with --approve.");
    }
    Ok(ExitCode::from(u8::from(broken > 0)))
}
