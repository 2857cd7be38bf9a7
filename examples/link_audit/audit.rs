//! The state, the nodes and the graph.

use crate::check::{Fix, Folder, Problem};
use agentflow::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// Files checked in one step: the most work that a crash can lose.
const BATCH: usize = 64;

#[derive(State, Default, Serialize, Deserialize)]
pub struct Audit {
    pub files: Vec<String>,
    #[reducer(sum)]
    pub checked: usize,
    #[reducer(append)]
    pub problems: Vec<Problem>,
    pub approved: bool,
    /// Each link that was rewritten, with its file.
    #[reducer(union)]
    pub fixed: BTreeSet<(String, String)>,
}

impl Audit {
    fn next_batch(&self) -> impl Iterator<Item = &String> {
        self.files[self.checked..].iter().take(BATCH)
    }

    fn fixes_by_file(&self) -> BTreeMap<String, Vec<Fix>> {
        let mut fixes: BTreeMap<String, Vec<Fix>> = BTreeMap::new();
        for Problem { file, fix, .. } in &self.problems {
            if let Some(fix) = fix {
                fixes.entry(file.clone()).or_default().push(fix.clone());
            }
        }
        fixes
    }
}

graph! {
    /// Checks files a batch at a time, then asks before it changes any.
    pub Auditor<Audit, Folder> {
        START -> discover -> gather;
        #[spawn]
        check(String) -> gather;
        #[join]
        gather -> for file in state.next_batch() { check(file.clone()) } else { review };
        review -> if state.approved {
            for file in state.fixes_by_file() { apply(file) } else { END }
        } else {
            END
        };
        apply((String, Vec<Fix>)) -> END;
    }
}

async fn discover(_: &Audit, cx: &Ctx<Folder>) -> Result<Update![Audit: files, problems]> {
    let (files, problems) = cx.deps().markdown_files();
    Ok(Audit::update().files(files).problems(problems))
}

async fn check(
    _: &Audit,
    file: &str,
    cx: &Ctx<Folder>,
) -> Result<Update![Audit: checked, problems]> {
    Ok(Audit::update().checked(1).problems(cx.deps().check(file)))
}

async fn gather(state: &Audit, cx: &Ctx<Folder>) -> Result<AuditUpdate> {
    cx.emit(&(state.checked, state.files.len())).await;
    Ok(Audit::update())
}

async fn review(state: &Audit, cx: &Ctx<Folder>) -> Result<Update![Audit: approved]> {
    let fixes = state.fixes_by_file();
    Ok(Audit::update().approved(!fixes.is_empty() && cx.interrupt("apply", &fixes).await?))
}

async fn apply(
    _: &Audit,
    (file, fixes): &(String, Vec<Fix>),
    cx: &Ctx<Folder>,
) -> Result<Update![Audit: fixed]> {
    let rewrite = async {
        cx.deps().rewrite(file, fixes).map_err(|why| format!("cannot fix {file}: {why}").into())
    };
    let fixed: Vec<String> = cx.once("rewrite", rewrite).await?;
    Ok(Audit::update().fixed(fixed.into_iter().map(|link| (file.clone(), link))))
}
