use crate::*;
use agentflow::agent::recent;
use fastrand::Rng;

/// Each text is unique. With `damaged`, results go missing, come late and come twice.
fn conversation(rng: &mut Rng, damaged: bool) -> Vec<Message> {
    let text = |rng: &mut Rng| format!("{:016x}{}", rng.u64(..), "x".repeat(rng.usize(..40)));
    let mut messages = vec![Message::system(text(rng)), Message::user(text(rng))];
    for _ in 0..rng.usize(..12) {
        let calls: Vec<_> = (0..rng.usize(..4)).map(|_| ToolCall::new("t", "{}")).collect();
        messages.push(calls.iter().cloned().fold(Reply::new(text(rng)), Reply::with_call).into());
        for call in &calls {
            if damaged && rng.u8(..5) == 0 {
                messages.push(Message::user(text(rng)));
            }
            for _ in 0..if damaged { rng.usize(..3) } else { 1 } {
                messages.push(call.succeeded(text(rng)).into());
            }
        }
        if calls.is_empty() {
            messages.push(Message::user(text(rng)));
        }
    }
    messages
}

fn bytes(messages: &[Message]) -> usize {
    messages.iter().map(|message| message.text().len() + 3 * message.calls().len()).sum()
}

#[test]
fn any_history_at_any_limit_comes_out_valid() {
    for seed in 0..2000 {
        let (rng, damaged) = (&mut Rng::with_seed(seed), seed % 2 == 0);
        let (all, limit) = (conversation(rng, damaged), rng.usize(..1200));
        let kept = recent(&all, limit);
        let sent = results(&kept);

        let is_user = |message: &&Message| matches!(message, Message::User { .. });
        assert_eq!(kept[0], all[0], "seed {seed}");
        assert!(is_user(&&kept[1]), "seed {seed}");
        assert_eq!(kept.iter().rfind(is_user), all.iter().rfind(is_user), "seed {seed}");
        for result in sent.iter().filter(|result| result.is_error) {
            let answers = |it: &Message| matches!(it, Message::Tool(it) if it.call == result.call);
            assert!(!all.iter().any(answers), "seed {seed} lost a result");
        }
        if !damaged {
            assert_eq!(kept.last(), all.last(), "seed {seed}");
            assert!(bytes(&kept) <= limit || kept == recent(&all, 0), "seed {seed}");
            assert!(bytes(&all) > limit || kept == all, "seed {seed}");
        }
    }
}

#[tokio::test]
async fn a_long_run_sends_its_question_and_its_newest_rounds_and_stores_all() {
    let rounds = ["a", "b", "c", "d"].map(|word| calling([call("echo", word)]));
    let model = rounds.into_iter().fold(ScriptedModel::new(), ScriptedModel::then).say("done");
    let agent = Agent::new(model.clone()).tool(marking("echo", &Probe::default())).max_history(50);
    let state = on_thread(agent).run(Conversation::say("go")).await.unwrap().done().unwrap();
    assert_eq!(model.requests()[4].messages[0], Message::user("go"));
    assert_eq!(last_sent(&model), ["echo c", "echo d"]);
    assert_eq!(results(&state.messages).len(), 4);
}

#[test]
fn a_follow_up_to_a_run_past_the_limit_keeps_that_runs_question_and_its_end() {
    let mut all = vec![Message::user("Which one?")];
    for call in ["a", "b", "c"].map(|_| ToolCall::new("t", "{}")) {
        all.extend([calling([call.clone()]).into(), call.succeeded("x".repeat(97)).into()]);
    }
    all.extend([Message::assistant("A or B?"), Message::user("B.")]);
    for (limit, start) in [(219, 3), (218, 5), (19, 7)] {
        assert_eq!(recent(&all, limit), [&all[..1], &all[start..]].concat(), "{limit}");
    }
    assert_eq!(recent(&all, 18), &all[8..]);
}
