use super::{Server, free_ports};
use agentflow::checkpoint::{S3, S3Builder};
use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

const IDENTITIES: &str = r#"{"identities": [{"name": "tester", "actions": ["Admin", "Read", "Write", "List"],
    "credentials": [{"accessKey": "tester", "secretKey": "hunter2"}]}]}"#;

/// The test server's bucket. Its credentials are given, so none are looked for elsewhere.
pub fn bucket(endpoint: &str) -> S3Builder {
    S3::bucket("runs").endpoint(endpoint).region("us-east-1").credentials("tester", "hunter2")
}

/// Whether a request to SeaweedFS's file interface, which needs no signature, succeeds.
fn succeeds(port: u16, method: &str, path: &str, body: &str) -> bool {
    let mut reply = String::new();
    let sent = TcpStream::connect(("127.0.0.1", port)).and_then(|mut stream| {
        let length = body.len();
        write!(stream, "{method} {path} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n{body}")?;
        stream.read_to_string(&mut reply)
    });
    sent.is_ok() && reply.starts_with("HTTP/1.0 2")
}

impl Server {
    /// SeaweedFS, with the bucket `runs`.
    pub fn s3() -> Self {
        let (folder, ports) = (tempfile::tempdir().unwrap(), free_ports::<8>());
        fs::write(folder.path().join("s3.json"), IDENTITIES).unwrap();
        let mut command = Command::new("weed");
        let arguments = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
            -master.volumeSizeLimitMB=256 -volume.max=64 -volume.minFreeSpace=0 \
            -filer -filer.localSocket=filer.sock -s3 -s3.ip.bind=127.0.0.1 -s3.config=s3.json \
            -s3.localSocket=s3.sock -s3.port.iceberg=0";
        command.args(arguments.split_whitespace());
        for (part, ports) in ["s3", "filer", "master", "volume"].iter().zip(ports.chunks(2)) {
            command
                .arg(format!("-{part}.port={}", ports[0]))
                .arg(format!("-{part}.port.grpc={}", ports[1]));
        }
        let [port, _, filer, ..] = ports;
        let mut server =
            Self::start(&mut command, folder, port, format!("http://127.0.0.1:{port}"));
        // The first write creates the bucket, and succeeds once there is a volume to hold it.
        server.wait_until(|_| succeeds(filer, "PUT", "/buckets/runs/ready", "ready"));
        server
    }
}
