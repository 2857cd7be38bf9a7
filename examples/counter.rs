use agentflow::prelude::*;

#[derive(State, Default)]
struct Count {
    #[reducer(sum)]
    total: u64,
}

async fn add_one(_: &Count, _: &Ctx) -> Result<CountUpdate> {
    Ok(Count::update().total(1))
}

graph! {
    Counter<Count> {
        START -> add_one;
        add_one -> if state.total < 10 { add_one } else { END };
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let done = Counter::new().run(Count::default()).await?;
    println!("counted to {}", done.total);
    Ok(())
}
