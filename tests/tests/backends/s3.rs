use crate::{networked, processes, records};
use agentflow::checkpoint::StorageErrorKind;
use agentflow_tests::servers::{Server, bucket};

#[tokio::test]
async fn conforms() {
    networked::conforms(&Server::s3()).await;
}

#[tokio::test]
async fn runs_threads_across_processes_and_dropped_connections() {
    let server = Server::s3();
    records::any_string_names_a_thread(server.place().open().await).await;
    networked::a_step_is_one_round_trip(&server).await;
    networked::a_claim_outlasts_its_lease_unpolled(&server).await;
    networked::dropped_connections_cost_nothing(&server, "PUT ", "PUT ").await;
    processes::races(&server.place()).await;

    let bucket = || bucket(&server.place().0);
    let wrong_secret = bucket().credentials("tester", "hunter3");
    for (builder, cause) in [(wrong_secret, "403"), (bucket().prefix("x".repeat(129)), "128 bytes")]
    {
        assert!(!format!("{builder:?}").contains("hunter"));
        let error = builder.connect().await.unwrap_err();
        assert_eq!(error.kind(), StorageErrorKind::Other, "{error}");
        assert!(
            error.to_string().contains(cause) && !error.to_string().contains("hunter"),
            "{error}"
        );
    }
    records::any_string_names_a_thread(bucket().prefix("x".repeat(128)).connect().await.unwrap())
        .await;
    networked::an_outage_is_transient(server).await;
}

#[tokio::test]
async fn killed_runners_lose_nothing() {
    processes::kills(&Server::s3().place(), 50).await;
}
