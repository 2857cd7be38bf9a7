//! What format 1 stored opens whole and goes on, on every back end. See `fixtures/README.md`.

mod going_on;
mod opening;
#[cfg(feature = "http")]
mod served;

use agentflow_tests::format_1::Fixture;

/// Each test gets a copy of its own, so each makes the first write to storage of format 1.
macro_rules! tests_on {
    ($back_end:ident) => {
        mod $back_end {
            use super::*;

            #[tokio::test]
            async fn every_thread_opens_whole_and_goes_on() {
                let fixture = Fixture::$back_end().await;
                opening::threads_are_whole(&fixture).await;
                opening::threads_are_listed(&fixture).await;
                going_on::every_thread(&fixture).await;
                opening::histories_are_kept(&fixture).await;
            }

            #[tokio::test]
            async fn a_write_to_one_thread_leaves_the_others_and_the_store_whole() {
                let fixture = Fixture::$back_end().await;
                opening::items_are_whole(&fixture).await;
                going_on::a_new_thread(&fixture).await;
                opening::threads_are_whole(&fixture).await;
                opening::threads_are_listed(&fixture).await;
                opening::items_are_whole(&fixture).await;
                going_on::the_store(&fixture).await;
            }

            #[cfg(feature = "http")]
            #[tokio::test]
            async fn served_threads_keep_their_metadata_and_runs_and_go_on() {
                served::every_thread(&Fixture::$back_end().await).await;
            }
        }
    };
}

tests_on!(sqlite);
tests_on!(files);
#[cfg(feature = "servers")]
tests_on!(postgres);
#[cfg(feature = "servers")]
tests_on!(redis);
#[cfg(feature = "servers")]
tests_on!(s3);
