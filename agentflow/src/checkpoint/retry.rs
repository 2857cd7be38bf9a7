use super::{StorageError, StorageErrorKind};
use backon::{BackoffBuilder, ExponentialBuilder};
use std::time::Duration;
use tokio::time::Instant;

/// How long a back end may stay unavailable before a call gives up.
const PATIENCE: Duration = Duration::from_secs(30);

/// Makes a call until it gives anything but a transient failure, or patience runs out.
pub fn with_retries<T, F>(call: impl FnMut() -> F) -> impl Future<Output = Result<T, StorageError>>
where
    F: Future<Output = Result<T, StorageError>>,
{
    retry_for(PATIENCE, call)
}

pub async fn retry_for<T, F>(
    patience: Duration,
    mut call: impl FnMut() -> F,
) -> Result<T, StorageError>
where
    F: Future<Output = Result<T, StorageError>>,
{
    let mut waiting = None;
    loop {
        let error = match call().await {
            Err(error) if error.kind() == StorageErrorKind::Transient => error,
            settled => return settled,
        };
        let (since, delays) = waiting.get_or_insert_with(|| {
            let delays = ExponentialBuilder::new()
                .with_min_delay(Duration::from_millis(5))
                .with_max_delay(Duration::from_millis(500))
                .with_jitter()
                .without_max_times();
            (Instant::now(), delays.build())
        });
        match delays.next() {
            Some(delay) if since.elapsed() < patience => tokio::time::sleep(delay).await,
            _ => return Err(error),
        }
    }
}
