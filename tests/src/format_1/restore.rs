//! A copy of each fixture, in a folder or a server of its own.

use crate::place::Place;
#[cfg(feature = "servers")]
use crate::servers::Server;
use agentflow::{checkpoint::Sqlite, store::Store};
use std::{
    fs,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

/// Storage as format 1 left it. The library has not opened it yet, and it goes when this is dropped.
pub struct Fixture {
    /// Where the threads are.
    pub place: Place,
    /// Where the store is: with the threads, or else in a SQLite file.
    pub store_place: Place,
    /// The server that holds the threads, if one does.
    #[cfg(feature = "servers")]
    pub server: Option<Server>,
    folder: TempDir,
}

impl Fixture {
    fn copy_of(name: &str) -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/format-1").join(name);
        let folder = tempfile::tempdir().unwrap();
        for file in files_in(&source) {
            let copy = folder.path().join(file.strip_prefix(&source).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
        Self {
            place: Place::sqlite(&folder),
            store_place: Place::sqlite(&folder),
            #[cfg(feature = "servers")]
            server: None,
            folder,
        }
    }

    /// The SQLite file.
    pub async fn sqlite() -> Self {
        Self::copy_of("sqlite")
    }

    /// The folder.
    pub async fn files() -> Self {
        let copy = Self::copy_of("files");
        Self { place: Place::files(&copy.folder), ..copy }
    }

    /// One of the files that say what the fixture held when it was written.
    pub fn recorded(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// A new handle on the store.
    pub async fn store(&self) -> Store {
        #[cfg(feature = "servers")]
        if !self.store_place.is_local() {
            let postgres = agentflow::checkpoint::Postgres::connect(&self.store_place.0).await;
            return Store::postgres(&postgres.unwrap()).await.unwrap();
        }
        let sqlite = Sqlite::open(self.folder.path().join("runs.db")).await.unwrap();
        Store::sqlite(&sqlite).await.unwrap()
    }
}

#[cfg(feature = "servers")]
impl Fixture {
    fn on(self, server: Server) -> Self {
        Self { place: server.place(), server: Some(server), ..self }
    }

    /// The dump, in a new Postgres.
    pub async fn postgres() -> Self {
        let (copy, server) = (Self::copy_of("postgres"), Server::postgres());
        server.sql(&format!("\\i '{}'", copy.folder.path().join("dump.sql").display()));
        Self { store_place: server.place(), ..copy }.on(server)
    }

    /// The keys, in a new Redis.
    pub async fn redis() -> Self {
        let (copy, server) = (Self::copy_of("redis"), Server::redis());
        let commands = fs::File::open(copy.folder.path().join("commands.txt")).unwrap();
        let mut client = std::process::Command::new("redis-cli");
        let output = client.args(["-u", &server.place().0]).stdin(commands).output().unwrap();
        let replies = String::from_utf8(output.stdout).unwrap();
        let accepted = replies.lines().filter(|it| *it == "OK" || it.parse::<u32>().is_ok());
        assert_eq!(accepted.count(), copy.recorded("commands.txt").lines().count(), "{replies}");
        copy.on(server)
    }

    /// The folder's files as the objects of a new bucket, which has the same layout.
    pub async fn s3() -> Self {
        use object_store::{ObjectStoreExt, aws::AmazonS3Builder};

        let (copy, server) = (Self::copy_of("files"), Server::s3());
        let bucket = AmazonS3Builder::new()
            .with_endpoint(server.place().0)
            .with_allow_http(true)
            .with_bucket_name("runs")
            .with_region("us-east-1")
            .with_access_key_id("tester")
            .with_secret_access_key("hunter2")
            .build()
            .unwrap();
        for file in files_in(&copy.folder.path().join("agentflow")) {
            let key = file.strip_prefix(&copy.folder).unwrap().to_str().unwrap();
            if !key.starts_with("agentflow/runners/") {
                bucket.put(&key.into(), fs::read(&file).unwrap().into()).await.unwrap();
            }
        }
        copy.on(server)
    }
}

/// The files in and under a folder.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}
