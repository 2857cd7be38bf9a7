use super::AnyThread;
use crate::{
    codec::Payload,
    context::{check_key, unstorable},
    error::Error,
    log::{Blob, Id, Signal, Time, request_number},
};
use serde::Serialize;

impl AnyThread {
    /// Records a signal for `cx.wait_for(key)`, at any time, even before the first run or during
    /// one. It is delivered once. It runs nothing: [`resume`](super::Thread::resume) does, and
    /// [`App::due`](super::App::due) says when to.
    pub fn signal<T: Serialize>(
        &self,
        key: &str,
        value: T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        self.post(None, key, value)
    }

    /// Like [`signal`](Self::signal), but safe to repeat: of the calls with one request id, only
    /// the first counts. See [`Run::request_id`](crate::Run::request_id).
    pub fn signal_once<T: Serialize>(
        &self,
        request_id: &str,
        key: &str,
        value: T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        self.post(Some(request_number(request_id)), key, value)
    }

    fn post<T: Serialize>(
        &self,
        request: Option<u64>,
        key: &str,
        value: T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        let value = check_key(key).and_then(|()| {
            Payload::new(&value)
                .map_err(|cause| unstorable(format_args!("the signal {key:?}"), cause))
        });
        let (thread, key) = (self.clone(), key.to_owned());
        async move {
            let posted = async {
                let value = Blob(value?);
                match request {
                    None => _ = thread.summary().await?,
                    Some(request) => {
                        let facts = thread.trail().await?.map(|trail| trail.facts()).transpose()?;
                        if facts.is_some_and(|facts| facts.requests.contains(request)) {
                            return Ok(());
                        }
                    }
                }
                let signal = Signal { key, at: Time::now(), value, request, is_retry: false };
                thread
                    .log
                    .post_signal(request.unwrap_or_else(|| Id::random().0 as u64), signal)
                    .await
            };
            thread.blamed(posted.await)
        }
    }
}
