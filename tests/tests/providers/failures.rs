use crate::{
    fake::{end_frames, event, text_frames},
    *,
};
use agentflow::{
    agent::{Finish, ModelError},
    checkpoint::{Checkpointer, Memory},
};
use std::sync::Arc;

async fn ask(builder: RemoteModelBuilder) -> Result<Reply, ModelError> {
    build(builder).reply(Request::user("Tides?")).await
}

/// How a server that always answers so fails, and after how many tries.
async fn failure(format: Provider, answer: Answer) -> (Kind, usize) {
    let fake = Fake::start([answer]).await;
    (ask(fake.model(format)).await.unwrap_err().kind(), fake.received().len())
}

#[tokio::test]
async fn a_429_is_tried_again_no_sooner_than_it_asks() {
    let each = FORMATS.map(|format| async move {
        let answers = [Answer::status(429, "retry-after: 1"), Answer::text(format, "At noon.")];
        let fake = Fake::start(answers).await;
        assert_eq!(ask(fake.model(format)).await.unwrap().text, "At noon.");
        let received = fake.received();
        assert!(received[1].at - received[0].at >= Duration::from_secs(1), "{format:?}");
    });
    futures_util::future::join_all(each).await;
}

#[tokio::test]
async fn a_wait_past_the_longest_is_left_to_the_caller() {
    for header in ["retry-after: 7200", "retry-after: Fri, 31 Dec 9999 23:59:59 GMT"] {
        let fake = Fake::start([Answer::status(429, header)]).await;
        let error = ask(fake.model(Provider::OpenAi)).await.unwrap_err();
        assert_eq!((error.kind(), fake.received().len()), (Kind::RateLimited, 1));
        assert!(error.retry_after() >= Some(Duration::from_secs(7200)));
    }
}

#[tokio::test]
async fn a_500_is_tried_three_more_times() {
    for format in FORMATS {
        assert_eq!(failure(format, Answer::status(500, "")).await, (Kind::Server, 4));
        let fake = Fake::start([Answer::status(500, ""), Answer::text(format, "At noon.")]).await;
        assert_eq!(ask(fake.model(format)).await.unwrap().text, "At noon.");
    }
}

#[tokio::test]
async fn a_401_or_400_is_not_tried_again() {
    for format in FORMATS {
        assert_eq!(failure(format, Answer::status(401, "")).await, (Kind::Unauthorized, 1));
        assert_eq!(failure(format, Answer::status(400, "")).await, (Kind::Rejected, 1));
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Fake::start([Answer::text(Provider::Anthropic, "At noon.")]).await;
    let redirect = Answer::status(307, &format!("location: {}", elsewhere.url));
    assert_eq!(failure(Provider::Anthropic, redirect).await, (Kind::Rejected, 1));
    assert!(elsewhere.received().is_empty());
}

#[tokio::test]
async fn a_stall_is_tried_again_only_before_the_first_token() {
    let each = FORMATS.map(|format| async move {
        let begun = Answer::Stalled(text_frames(format, "At "));
        let fake = Fake::start([Answer::Silent, Answer::Stalled(Vec::new()), begun]).await;
        let error = ask(fake.model(format).stall_timeout(Duration::from_secs(1))).await;
        assert_eq!((error.unwrap_err().kind(), fake.received().len()), (Kind::Stalled, 3));
    });
    futures_util::future::join_all(each).await;
}

#[tokio::test]
async fn a_stream_cut_anywhere_is_an_error_and_is_not_tried_again() {
    for format in FORMATS {
        let (text, end) = (text_frames(format, "At noon."), end_frames(format, "stop").concat());
        // Anthropic's end is whole once its last event has begun.
        let last_cut = end.find("event: message_stop").unwrap_or(end.trim_end().len() - 1);
        for cut in [0, 9, 20, last_cut] {
            let rest = Some(end[..cut].to_owned()).filter(|rest| !rest.is_empty());
            let frames: Vec<String> = text.iter().cloned().chain(rest).collect();
            for answer in [Answer::Frames(frames.clone()), Answer::Dropped(frames)] {
                assert_eq!(failure(format, answer).await, (Kind::Cut, 1), "{format:?} at {cut}");
            }
        }
    }
}

#[tokio::test]
async fn a_reply_that_the_server_gave_up_on_is_cut_though_its_stream_ends_well() {
    let format = Provider::OpenAi;
    let ends = ["abort", "insufficient_system_resource"].map(|reason| end_frames(format, reason));
    for end in ends.into_iter().chain([vec!["data: [DONE]\n\n".to_owned()]]) {
        let frames = [text_frames(format, "At "), end].concat();
        assert_eq!(failure(format, Answer::Frames(frames)).await, (Kind::Cut, 1));
    }
}

#[tokio::test]
async fn an_error_in_mid_reply_is_quoted() {
    for format in FORMATS {
        let error = json!({ "error": "out of memory" });
        let last = match format {
            Provider::Ollama => format!("{error}\n"),
            _ => event("error", error),
        };
        let frames = [text_frames(format, "At "), vec![last]].concat();
        let fake = Fake::start([Answer::Frames(frames)]).await;
        let error = ask(fake.model(format)).await.unwrap_err();
        assert!(error.to_string().ends_with("failed in mid-reply: out of memory"), "{error}");
    }
}

#[tokio::test]
async fn an_empty_reply_is_an_error() {
    for format in FORMATS {
        assert_eq!(failure(format, Answer::text(format, "")).await, (Kind::Empty, 4));
        assert_eq!(failure(format, Answer::Frames(Vec::new())).await, (Kind::Cut, 4));
    }
}

#[tokio::test]
async fn a_reply_that_reached_its_token_limit_says_so() {
    for format in FORMATS {
        let frames = [text_frames(format, "At "), end_frames(format, "length")].concat();
        let fake = Fake::start([Answer::Frames(frames)]).await;
        assert_eq!(ask(fake.model(format)).await.unwrap().finish, Finish::Length);
    }
}

#[tokio::test]
async fn a_server_that_does_not_listen_is_unreachable() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://me:{KEY}@{}/v1?key={KEY}", socket.local_addr().unwrap());
    let error = ask(Provider::OpenAi.model("m").base_url(url).retries(0)).await.unwrap_err();
    assert_eq!(error.kind(), Kind::Unreachable);
    assert!(!format!("{error:?}").contains(KEY), "{error:?}");
}

#[tokio::test]
async fn a_key_that_the_server_repeats_reaches_no_log_error_debug_or_checkpoint() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    tracing::subscriber::set_global_default(logger.with_writer(log.reopen().unwrap()).finish())
        .unwrap();
    for format in FORMATS {
        let fake = Fake::start([Answer::status(500, ""), Answer::status(401, "")]).await;
        let (builder, memory) = (fake.model(format), Arc::new(Memory::new()));
        let model = build(builder.clone());
        let app = ToolLoop::new(Agent::new(model.clone())).checkpointer(memory.clone());
        let error = app.thread("t").run(Conversation::say("Tides?")).await.unwrap_err();

        let records = memory.read("t", 0..u64::MAX).await.unwrap();
        let stored: String = records.iter().map(|it| String::from_utf8_lossy(&it.bytes)).collect();
        let logged = std::fs::read_to_string(log.path()).unwrap();
        assert!(fake.received()[0].head.contains(KEY));
        for text in [format!("{error:?} {builder:?} {model:?}"), stored, logged] {
            assert!(text.contains("no luck with [hidden]") && !text.contains(KEY), "{text}");
        }
    }
}
