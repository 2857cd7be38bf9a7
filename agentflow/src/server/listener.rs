//! A server on a socket of its own.

use super::{Server, guard::is_loopback, socket::Socket};
use axum::{Router, extract::ConnectInfo};
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service as _, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use std::{io, net::SocketAddr, pin::pin, time::Duration};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

/// How many connections may wait to be accepted.
const BACKLOG: u32 = 4096;

/// The most bytes that a connection buffers, and so the most in a request's head.
const BUFFER_BYTES: usize = 64 << 10;

/// How long clients have to take their last responses, once the runs have stopped.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// A server with its socket. Made by [`Server::bind`].
#[derive(Debug)]
#[must_use = "nothing is served until `serve` is awaited"]
pub struct Listener {
    server: Server,
    socket: TcpListener,
    address: SocketAddr,
}

impl Server {
    /// Listens on `127.0.0.1`. Port 0 takes any that is free.
    pub async fn bind(self, port: u16) -> io::Result<Listener> {
        self.bind_to(SocketAddr::from(([127, 0, 0, 1], port))).await
    }

    /// Listens on any address. One that is not loopback is refused, unless the server has a
    /// [`token`](Self::token) or an [`auth`](Self::auth) layer.
    pub async fn bind_to(self, address: SocketAddr) -> io::Result<Listener> {
        if !is_loopback(address.ip()) && !self.guard.authenticates() {
            let message = format!(
                "other machines can reach {address}, so the server needs a token or an auth layer"
            );
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
        let socket = listen(address).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
        })?;
        Ok(Listener { server: self, address: socket.local_addr()?, socket })
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // On Windows this option would let another program take the port over.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Listener {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until SIGTERM or Ctrl-C, then [shuts down](super::Service::shutdown).
    pub async fn serve(self) -> io::Result<()> {
        self.serve_until(termination()?).await;
        Ok(())
    }

    /// Serves until `stop` finishes, then [shuts down](super::Service::shutdown).
    pub async fn serve_until(self, stop: impl Future) {
        let Self { server, socket, .. } = self;
        let (patience, most) = (server.limits.request_time, server.limits.connections);
        let service = server.start();
        let router = service.router().merge(super::inspector::front_door());
        let closing = CancellationToken::new();
        let mut connections = JoinSet::new();
        // Clients are answered while the runs wind down.
        let mut lifetime = pin!(async {
            stop.await;
            service.shutdown().await;
        });
        loop {
            tokio::select! {
                // Connections that have ended are counted out before another is judged.
                biased;
                () = &mut lifetime => break,
                Some(_) = connections.join_next() => {}
                accepted = socket.accept() => match accepted {
                    Ok(_) if connections.len() >= most => {}
                    Ok((stream, peer)) => {
                        let router = router.clone();
                        connections.spawn(converse(stream, peer, router, patience, closing.clone()));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
        drop(socket);
        closing.cancel();
        _ = timeout(LAST_WORDS, async { while connections.join_next().await.is_some() {} }).await;
    }
}

// `axum::serve` would wait for ever for a request's head, and at shutdown for a stalled reader.
async fn converse(
    stream: TcpStream,
    peer: SocketAddr,
    router: Router,
    patience: Duration,
    closing: CancellationToken,
) {
    _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.call(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(patience)
            .max_buf_size(BUFFER_BYTES)
            .max_header_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(Socket::new(stream, patience)), service)
    );
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}

#[cfg(unix)]
fn termination() -> io::Result<impl Future> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn termination() -> io::Result<impl Future> {
    Ok(tokio::signal::ctrl_c())
}
