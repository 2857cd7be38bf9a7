use agentflow::prelude::*;
use std::rc::Rc;

#[derive(State, Default)]
struct Chat {
    turns: u32,
    prompt: Rc<String>,
}

async fn reply(state: &Chat, _: &Ctx) -> Result<Update![Chat: turns]> {
    Ok(Chat::update().turns(state.turns + 1))
}

graph! {
    Flow<Chat> {
        START -> reply -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Chat::default());
}
