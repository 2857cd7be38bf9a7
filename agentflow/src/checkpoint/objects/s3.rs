//! A bucket of S3, or of a service like it.

use super::{Medium, Objects, Version, checkpointer_by_objects, format::Holder, threads::Threads};
use crate::{
    checkpoint::{
        StorageError,
        retry::retry_for,
        support::{blocking, cannot_open, explain, failure, lease::Lease},
    },
    plumbing::causes,
};
use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use object_store::{
    Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion,
    aws::{AmazonS3, AmazonS3Builder},
    client::{HttpError, HttpErrorKind},
    path::Path,
    prefix::PrefixStore,
};
use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

/// How long `connect` keeps trying while the service says "try again".
const OPEN_PATIENCE: Duration = Duration::from_secs(2);

/// What the longest thread id leaves of a key's 1,024 bytes.
const MAX_PREFIX_BYTES: usize = 128;

/// The server's clock shows whole seconds.
const MIN_LEASE: Duration = Duration::from_secs(2);

/// An empty object, written in order to read the time from it.
const CLOCK: &str = "clock";

/// Keeps threads in an S3 bucket, for runners on any number of machines.
///
/// A step is one conditional put, and now and then a second put. Clones share their connections.
///
/// ```no_run
/// # async fn open() -> Result<(), agentflow::checkpoint::StorageError> {
/// let storage = agentflow::checkpoint::S3::bucket("runs").region("eu-west-1").connect().await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct S3(Objects<Bucket>);

impl S3 {
    /// Starts to describe a connection to this bucket, which must exist.
    pub fn bucket(name: impl Into<String>) -> S3Builder {
        S3Builder {
            bucket: name.into(),
            prefix: "agentflow".to_owned(),
            region: None,
            endpoint: None,
            credentials: None,
        }
    }

    /// Sets how long a dead runner keeps its thread: 10 s by default, from 2 s to a day.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.0.lease = Some(Lease::new(lease.max(MIN_LEASE)));
        self
    }
}

impl fmt::Debug for S3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("S3").field("lease", &self.0.lease).finish_non_exhaustive()
    }
}

checkpointer_by_objects!(S3);

/// Where an [`S3`] back end keeps its threads, and how it signs in.
///
/// Unless [`credentials`](Self::credentials) are given, what is not set here comes from the
/// `AWS_*` environment variables, and credentials may come from the machine's or container's role.
#[derive(Clone)]
#[must_use]
pub struct S3Builder {
    bucket: String,
    prefix: String,
    region: Option<String>,
    endpoint: Option<String>,
    credentials: Option<(String, String)>,
}

impl S3Builder {
    /// The folder of the bucket to use: `agentflow` by default, and at most 128 bytes.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// The bucket's region.
    pub fn region(self, region: impl Into<String>) -> Self {
        Self { region: Some(region.into()), ..self }
    }

    /// The URL of a service other than Amazon's.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// An access key. The environment is then not read.
    pub fn credentials(self, key_id: impl Into<String>, secret: impl Into<String>) -> Self {
        Self { credentials: Some((key_id.into(), secret.into())), ..self }
    }

    /// Connects, and checks that the service honours conditional writes.
    pub async fn connect(self) -> Result<S3, StorageError> {
        let what = format!("the bucket {}", self.bucket);
        // Processes that start together put the same objects, which a service may refuse.
        let opened = retry_for(OPEN_PATIENCE, || self.clone().open()).await;
        opened.map_err(|error| cannot_open(what, error))
    }

    async fn open(self) -> Result<S3, StorageError> {
        // Each has its own connections.
        let (bucket, upkeep) = blocking(|| Ok((self.clone().build()?, self.build()?))).await?;
        let threads = Threads::open(bucket, Arc::default()).await?;
        threads.medium.check_conditions().await?;
        Ok(S3(Objects::new(threads, Arc::new(upkeep), Some(Lease::DEFAULT))))
    }

    fn build(self) -> Result<Bucket, StorageError> {
        if self.prefix.len() > MAX_PREFIX_BYTES {
            return Err(failure(format!("the prefix is longer than {MAX_PREFIX_BYTES} bytes")));
        }
        let prefix =
            Path::parse(&self.prefix).map_err(|error| explain("the prefix", &error, false))?;
        let mut builder = match self.credentials {
            Some((id, secret)) => {
                AmazonS3Builder::new().with_access_key_id(id).with_secret_access_key(secret)
            }
            None => AmazonS3Builder::from_env(),
        };
        if let Some(region) = self.region {
            builder = builder.with_region(region);
        }
        if let Some(url) = self.endpoint {
            // Errors quote the URL.
            if url.contains('@') {
                return Err(failure("the endpoint must hold no password; use `credentials`"));
            }
            builder = builder.with_allow_http(url.starts_with("http://")).with_endpoint(url);
        }
        let once = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        let store = builder.with_bucket_name(self.bucket).with_retry(once).build();
        Ok(Bucket(PrefixStore::new(store.map_err(Bucket::classify)?, prefix)))
    }
}

impl fmt::Debug for S3Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("S3Builder");
        shown.field("bucket", &self.bucket).field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

struct Bucket(PrefixStore<AmazonS3>);

impl Bucket {
    /// A service that ignored the conditions would let two runners overwrite each other.
    async fn check_conditions(&self) -> Result<(), StorageError> {
        self.now().await?;
        for expected in [None, Some(format!("\"{:032}\"", 0))] {
            if self.swap(&CLOCK.into(), expected.as_ref(), Vec::new()).await?.is_some() {
                return Err(failure("the service ignores `If-Match` or `If-None-Match` on a put"));
            }
        }
        Ok(())
    }
}

impl Medium for Bucket {
    fn store(&self) -> &dyn ObjectStore {
        &self.0
    }

    fn classify(error: Error) -> StorageError {
        let may_pass = causes(&error).any(|cause| match cause.downcast_ref::<HttpError>() {
            Some(http) => http.kind() != HttpErrorKind::InvalidRequest,
            // `object_store` gives the status only in words.
            None => cause.to_string().split_once("status code: ").is_some_and(|(_, status)| {
                ["408", "409", "429", "500", "502", "503", "504"]
                    .iter()
                    .any(|code| status.starts_with(code))
            }),
        });
        explain("S3", &error, may_pass)
    }

    fn version(_: &[u8], e_tag: Option<String>) -> Result<Version, StorageError> {
        e_tag.ok_or_else(|| failure("S3: the service gave no ETag"))
    }

    async fn swap(
        &self,
        key: &Path,
        expected: Option<&Version>,
        bytes: Vec<u8>,
    ) -> Result<Option<Version>, StorageError> {
        let mode = expected.map_or(PutMode::Create, |e_tag| {
            PutMode::Update(UpdateVersion { e_tag: Some(e_tag.clone()), version: None })
        });
        match self.0.put_opts(key, bytes.into(), mode.into()).await {
            Ok(put) => Self::version(&[], put.e_tag).map(Some),
            Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) => Ok(None),
            Err(error) => Err(Self::classify(error)),
        }
    }

    fn keys(&self, folder: &Path, after: &Path) -> BoxStream<'static, Result<Path, StorageError>> {
        let found = if after == folder {
            self.0.list(Some(folder))
        } else {
            self.0.list_with_offset(Some(folder), after)
        };
        found.map_ok(|meta| meta.location).map_err(Self::classify).boxed()
    }

    fn runner(&self) -> Option<String> {
        None
    }

    async fn may_be_running(&self, _: &Holder) -> Result<bool, StorageError> {
        Ok(true)
    }

    async fn now(&self) -> Result<SystemTime, StorageError> {
        let key = Path::from(CLOCK);
        self.0.put(&key, Vec::new().into()).await.map_err(Self::classify)?;
        Ok(self.0.head(&key).await.map_err(Self::classify)?.last_modified.into())
    }
}
