//! No prelude at all, and the names that an expansion might lean on taken for something else.

#[no_implicit_prelude]
#[allow(dead_code, non_camel_case_types, unused_macros, non_snake_case)]
mod hostile {
    macro_rules! take_types {
        ($($name:ident)*) => { $(struct $name;)* };
    }
    take_types!(Result Option Ok Err Some None Vec String Box Arc Default Clone Send Sync Into Future);
    take_types!(Debug PartialEq Serialize State Graph Node Ctx Duration S D T W Selected);

    macro_rules! take_modules {
        ($($name:ident)*) => { $(mod $name {})* };
    }
    take_modules!(std core serde agentflow flow);

    struct usize {}
    struct u64 {}
    struct u8 {}
    struct bool {}
    struct str {}

    macro_rules! panic {
        () => {};
    }
    macro_rules! unreachable {
        () => {};
    }
    macro_rules! module_path {
        () => {};
    }

    type Text = ::std::string::String;

    #[derive(::flow::State, ::core::default::Default)]
    pub(super) struct Tally {
        #[state(per_run)]
        pub(super) title: ::std::string::String,
        #[reducer(sum)]
        pub(super) letters: ::core::primitive::usize,
        #[reducer(min)]
        lowest: ::core::option::Option<i32>,
        #[reducer(union)]
        seen: ::std::vec::Vec<i32>,
        #[reducer(upsert(key = 0))]
        pairs: ::std::vec::Vec<(i32, i32)>,
        #[reducer(merge(append))]
        groups: ::std::collections::BTreeMap<i32, Text>,
    }

    async fn count(
        _: &Tally,
        word: &Text,
        _: &::flow::Ctx,
    ) -> ::flow::Result<::flow::Update![Tally: letters]> {
        ::std::future::ready(::flow::Result::Ok(Tally::update().letters(word.len()))).await
    }

    async fn name(_: &Tally, _: &::flow::Ctx) -> ::flow::Result<::flow::Update![Tally: title]> {
        ::std::future::ready(::flow::Result::Ok(Tally::update().title("named"))).await
    }

    fn skip(_: ::flow::NodeError) -> ::flow::Update![Tally: letters] {
        Tally::update()
    }

    ::flow::graph! {
        pub(super) Letters<Tally> {
            START -> [name, for word in ["high", "tide"] { count(word.repeat(1 + state.letters)) } else { END }];
            #[retry(1)] #[timeout(::std::time::Duration::MAX)] #[concurrency(1)] #[on_error(skip)]
            count(Text) -> last;
            name -> last;
            #[join] #[subgraph(Letters)]
            last = name -> END;
        }
    }
}

#[tokio::test]
async fn the_macros_need_nothing_in_scope() -> Result<(), flow::Error> {
    let done = hostile::Letters::new().run(hostile::Tally::default()).await?;
    assert_eq!((done.letters, done.title.as_str()), (8, "named"));
    Ok(())
}
