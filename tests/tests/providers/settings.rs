//! Nothing here sends a request to a default URL: `build` connects to nothing.

use crate::*;

fn url_with(format: Provider, variable: &str, value: &str) -> String {
    let model = format.model("m").build_with(|name| (name == variable).then(|| value.to_owned()));
    model.map_or_else(|error| error.to_string(), |model| model.base_url())
}

#[test]
fn urls_follow_each_providers_conventions() {
    use Provider::{Anthropic, Ollama, OpenAi};
    for (format, variable, value, expected) in [
        (OpenAi, "OPENAI_API_KEY", KEY, "https://api.openai.com/v1/"),
        (OpenAi, "OPENAI_BASE_URL", "http://localhost:1/v1", "http://localhost:1/v1/"),
        (OpenAi, "OPENAI_BASE_URL", "localhost:1", "must begin with http://"),
        (OpenAi, "OPENAI_API_KEY", " ", "set OPENAI_API_KEY, or OPENAI_BASE_URL"),
        (OpenAi, "OPENAI_API_KEY", "two\nlines", "characters that a header cannot"),
        (Anthropic, "ANTHROPIC_API_KEY", KEY, "https://api.anthropic.com/v1/"),
        (Anthropic, "OPENAI_API_KEY", KEY, "set ANTHROPIC_API_KEY"),
        (Anthropic, "ANTHROPIC_BASE_URL", "http://localhost:1", "http://localhost:1/v1/"),
        (Anthropic, "ANTHROPIC_BASE_URL", "http://localhost:1/a/v1/", "http://localhost:1/a/v1/"),
        (Ollama, "OLLAMA_HOST", "", "http://localhost:11434/"),
        (Ollama, "OLLAMA_HOST", "127.0.0.1:1", "http://127.0.0.1:1/"),
        (Ollama, "OLLAMA_HOST", ":1", "http://localhost:1/"),
        (Ollama, "OLLAMA_HOST", "[::1]", "http://[::1]:11434/"),
    ] {
        let url = url_with(format, variable, value);
        assert!(url.contains(expected), "{variable}={value:?} gave {url}");
    }
}

#[test]
fn a_setting_wins_over_its_variable_and_an_empty_url_is_not_the_default() {
    let with = |url| {
        Provider::OpenAi.model("m").base_url(url).build_with(|_| Some("http://localhost:2".into()))
    };
    assert_eq!(with("http://localhost:1").unwrap().base_url(), "http://localhost:1/");
    assert_eq!(with("").unwrap_err().kind(), Kind::Setup);
}
