//! A graph that needs no model: it fans out, joins, and asks one question.

use agentflow::prelude::*;
use std::time::Duration;

#[derive(State, Clone, Default, Serialize, Deserialize)]
pub struct Brief {
    topic: String,
    angles: Vec<String>,
    #[state(per_run)]
    #[reducer(append)]
    notes: Vec<String>,
    draft: String,
    #[state(per_run)]
    approved: bool,
    #[state(per_run)]
    published: Option<String>,
}

/// How long each piece of research pretends to take.
pub struct Pace(pub Duration);

async fn plan(_: &Brief, _: &Ctx<Pace>) -> Result<BriefUpdate> {
    Ok(Brief::update().angles(["history", "uses", "open problems"].map(String::from).to_vec()))
}

async fn research(state: &Brief, angle: &str, cx: &Ctx<Pace>) -> Result<Update![Brief: notes]> {
    cx.emit(&format!("reading about the {angle} of {}", state.topic)).await;
    tokio::time::sleep(cx.deps().0).await;
    Ok(Brief::update().notes([format!("The {angle} of {}.", state.topic)]))
}

async fn write(state: &Brief, _: &Ctx<Pace>) -> Result<BriefUpdate> {
    Ok(Brief::update().draft(state.notes.join(" ")))
}

async fn review(state: &Brief, cx: &Ctx<Pace>) -> Result<BriefUpdate> {
    let approved: bool = cx.interrupt("publish", &format!("Publish this? {}", state.draft)).await?;
    Ok(Brief::update().approved(approved))
}

async fn publish(state: &Brief, _: &Ctx<Pace>) -> Result<BriefUpdate> {
    Ok(Brief::update().published(Some(state.draft.clone())))
}

graph! {
    /// Writes a brief on a topic, and publishes it if a person approves.
    pub Demo<Brief, Pace> {
        START -> plan;
        plan -> for angle in &state.angles { research(angle.clone()) } else { write };
        /// One task for each angle.
        research(String) -> write;
        #[join]
        write -> review;
        /// Asks yes or no.
        review -> if state.approved { publish } else { END };
        publish -> END;
    }
}
