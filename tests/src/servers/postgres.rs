use super::{Server, create_certificate, free_ports, output};
use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::Path,
    process::Command,
};

/// A program of the newest Postgres that Debian's packages have installed, or else from the path.
fn program(name: &str) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let programs = versions.map(|version| version.path().join("bin").join(name));
    Command::new(programs.filter(|path| path.exists()).max().unwrap_or_else(|| name.into()))
}

/// These servers refuse to run as root, so root hands them and their folder to `nobody`.
fn unprivileged(mut command: Command, folder: &Path) -> Command {
    const NOBODY: u32 = 65534;
    if output(Command::new("id").arg("-u")) == "0" {
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        for path in files.chain([folder.to_owned()]) {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder);
    command
}

fn url(port: u16) -> String {
    format!("postgres://tester:hunter2@127.0.0.1:{port}/postgres")
}

impl Server {
    /// Postgres, which asks for a password and offers TLS with the certificate `server.crt`.
    pub fn postgres() -> Self {
        let (folder, [port]) = (tempfile::tempdir().unwrap(), free_ports());
        create_certificate(folder.path());
        fs::write(folder.path().join("password"), "hunter2").unwrap();
        let arguments =
            "-D data -U tester --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
        output(unprivileged(program("initdb"), folder.path()).args(arguments.split(' ')));

        let mut command = unprivileged(program("postgres"), folder.path());
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        command.args(["--ssl=on", "--ssl_cert_file=../server.crt", "--ssl_key_file=../server.key"]);
        command.arg("--max_connections=200");
        let mut server = Self::start(&mut command, folder, port, url(port));
        server.stop_signal = "-QUIT";
        server.wait_until(|server| {
            program("pg_isready").args(["-q", "-d", &server.url]).status().unwrap().success()
        });
        server
    }

    /// PgBouncer in transaction mode, in front of this Postgres.
    pub fn pgbouncer(&self) -> Self {
        let (folder, [port]) = (tempfile::tempdir().unwrap(), free_ports());
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n\
             pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n",
            self.port
        );
        fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
        fs::write(folder.path().join("users"), "\"tester\" \"hunter2\"\n").unwrap();
        let debian = Path::new("/usr/sbin/pgbouncer");
        let program = Command::new(if debian.exists() { debian } else { Path::new("pgbouncer") });
        let mut command = unprivileged(program, folder.path());
        Self::start(command.arg("pgbouncer.ini"), folder, port, url(port))
    }

    /// Runs SQL on this Postgres, and gives what it printed.
    pub fn sql(&self, statements: &str) -> String {
        output(program("psql").args(["-XAtq", "-d", &self.url, "-c", statements]))
    }
}
