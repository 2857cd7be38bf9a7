use agentflow::testing::When;
use std::{
    io,
    sync::{Arc, Mutex},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

#[derive(Default)]
struct Script {
    /// Cut the connection at the next request that holds this text.
    cut: Option<(&'static str, When)>,
    round_trips: usize,
    /// How many connections there have been, and how many of the first have gone silent.
    connections: usize,
    silenced: usize,
}

/// Passes connections on to a test's server, and cuts or stalls them when told to.
pub struct Proxy {
    pub(super) port: u16,
    script: Arc<Mutex<Script>>,
    stalled: watch::Sender<bool>,
    _listener: JoinSet<()>,
}

impl Proxy {
    pub(super) async fn to(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (script, (stalled, stall)) = (Arc::<Mutex<Script>>::default(), watch::channel(false));
        let shared = script.clone();
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            let mut relays = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                relays.spawn(relay(client, server, shared.clone(), stall.clone()));
            }
        });
        Self { port, script, stalled, _listener: tasks }
    }

    /// Drops the connection of the next request that holds `text`: before the server sees it, or
    /// after the server has carried it out, in place of its reply.
    pub fn cut(&self, text: &'static str, when: When) {
        assert!(self.has_cut(), "the cut before this one never happened");
        self.script.lock().unwrap().cut = Some((text, when));
    }

    /// Whether no cut is still to happen.
    pub fn has_cut(&self) -> bool {
        self.script.lock().unwrap().cut.is_none()
    }

    /// Holds requests back, or lets them through again.
    pub fn stall(&self, stalled: bool) {
        self.stalled.send_replace(stalled);
    }

    /// Swallows all further requests on the connections that are open now. New ones work.
    pub fn silence(&self) {
        let mut script = self.script.lock().unwrap();
        script.silenced = script.connections;
    }

    /// How often a client has spoken after the server.
    pub fn round_trips(&self) -> usize {
        self.script.lock().unwrap().round_trips
    }
}

async fn relay(
    mut client: TcpStream,
    port: u16,
    script: Arc<Mutex<Script>>,
    mut stall: watch::Receiver<bool>,
) -> io::Result<()> {
    let number = {
        let mut script = script.lock().unwrap();
        script.connections += 1;
        script.connections
    };
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let (mut cut, mut answered) = (None, true);
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let request = &request[..length?];
                let _ = stall.wait_for(|stalled| !stalled).await;
                {
                    let mut script = script.lock().unwrap();
                    if number <= script.silenced && !request.is_empty() {
                        continue;
                    }
                    script.round_trips += usize::from(std::mem::take(&mut answered));
                    let text = String::from_utf8_lossy(request);
                    cut = cut.or(script.cut.take_if(|(sought, _)| text.contains(*sought)).map(|(_, when)| when));
                }
                if request.is_empty() || cut == Some(When::Before) {
                    return Ok(());
                }
                server.write_all(request).await?;
            }
            length = server.read(&mut reply) => {
                let reply = &reply[..length?];
                if reply.is_empty() || cut.is_some() {
                    return Ok(());
                }
                answered = true;
                client.write_all(reply).await?;
            }
        }
    }
}
