//! Fields, nodes and variables named like keywords, or like what the macros generate.

use flow::{checkpoint::Memory, prelude::*};
use std::future::ready;

#[derive(State, Default, Debug, PartialEq)]
struct r#Odd {
    r#type: u8,
    update: u8,
    widen: u8,
    default: u8,
    clone: u8,
    value: u8,
    apply: u8,
    #[reducer(sum)]
    r#fn: u8,
    replace_fn: u8,
    #[cfg(test)]
    present: u8,
    #[cfg(not(test))]
    #[reducer(sum)]
    absent: Missing,
    #[cfg_attr(test, reducer(sum))]
    total: u8,
}

macro_rules! nodes {
    ($($name:ident)*) => {$(
        async fn $name(_: &Odd, _: &Ctx) -> Result<Update![Odd: total, r#fn]> {
            ready(Ok(Odd::update().total(1).r#fn(2))).await
        }
    )*};
}

nodes!(r#loop state deps cx next task node error policy run new select other_writer _1 self_);

async fn item(_: &Odd, value: &u8, _: &Ctx) -> Result<Update![Odd: r#type, widen, default, clone]> {
    ready(Ok(Odd::update().r#type(*value).widen(2).default(3).clone(4))).await
}

async fn rest(_: &Odd, _: &Ctx) -> Result<Update![Odd: update, value, apply, replace_fn, present]> {
    ready(Ok(Odd::update().update(5).value(6).apply(7).replace_fn(8).present(9))).await
}

graph! {
    r#Strange<r#Odd> {
        START -> [r#loop, state, deps, cx, other_writer];
        r#loop -> next;
        r#state -> next;
        deps -> next;
        cx -> next;
        other_writer -> next;
        next -> task -> node -> error -> policy -> run -> new -> select -> _1 -> self_;
        self_ -> match (1, 0, 0) {
            (next, item, fired_0) if state.total > 0 => [for _ in 0..1 { if fired_0 == 0 { rest } } else { END }, item(next + item)],
            _ => END,
        };
        item(u8) -> END;
        rest -> END;
    }
}

#[tokio::test]
async fn any_name_serves() -> Result<(), flow::Error> {
    let expected = Odd {
        r#type: 1,
        widen: 2,
        default: 3,
        clone: 4,
        update: 5,
        value: 6,
        apply: 7,
        replace_fn: 8,
        present: 9,
        total: 15,
        r#fn: 30,
    };
    assert_eq!(Strange::new().run(Odd::default()).await?, expected);
    let app = Strange::new().checkpointer(Memory::new());
    let stored = app.thread("odd").run(Odd::update()).await?;
    assert!(matches!(stored, Outcome::Done(state) if state == expected));
    let names =
        [StrangeNode::Loop, StrangeNode::Node1, StrangeNode::NodeSelf].map(|it| it.to_string());
    assert_eq!(names, ["loop", "_1", "self_"]);
    Ok(())
}
