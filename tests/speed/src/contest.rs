//! Takes samples from several contenders in turn, so that a disturbance falls on all alike.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

const ROUNDS: usize = 15;

/// A slow contender stops after this long, once it has `FEWEST_ROUNDS` samples.
const PATIENCE: Duration = Duration::from_millis(1500);
const FEWEST_ROUNDS: usize = 3;

/// Some peers copy the whole state at each step, and could otherwise exhaust the machine.
const MEMORY_CAP_KIB: u64 = 6 << 20;

/// A way to start one contender.
#[derive(Clone)]
pub struct Contender {
    pub name: &'static str,
    pub program: Vec<PathBuf>,
}

pub struct Figures {
    /// The median of the samples, per unit of work.
    pub seconds: f64,
    /// The process's peak resident memory, where the system tells it.
    pub memory: Option<u64>,
    /// What one sample left in its folder.
    pub disk: u64,
}

struct Running {
    child: Child,
    answers: BufReader<ChildStdout>,
    samples: Vec<f64>,
    spent: Duration,
    disk: u64,
}

impl Running {
    fn start(contender: &Contender, workload: &str, size: u64, url: Option<&str>) -> Self {
        let mut child = Command::new("sh")
            .args(["-c", &format!("ulimit -d {MEMORY_CAP_KIB}; exec \"$@\""), "sh"])
            .args(&contender.program)
            .args(["serve", contender.name, workload, &size.to_string()])
            .env_remove("SERVER_URL")
            .envs(url.map(|url| ("SERVER_URL", url)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut running =
            Self { child, answers, samples: Vec::new(), spent: Duration::ZERO, disk: 0 };
        // The first sample pays for setting up and for cold caches.
        running.sample();
        (running.samples, running.spent) = (Vec::new(), Duration::ZERO);
        running
    }

    fn sample(&mut self) {
        let (folder, started) = (tempfile::tempdir().unwrap(), Instant::now());
        let mut answer = String::new();
        writeln!(self.child.stdin.as_ref().unwrap(), "{}", folder.path().display()).unwrap();
        self.answers.read_line(&mut answer).unwrap();
        self.samples.push(answer.trim().parse().expect("the contender failed"));
        self.spent += started.elapsed();
        let files = fs::read_dir(folder.path()).unwrap().flat_map(|file| file?.metadata());
        self.disk = files.filter(|file| file.is_file()).map(|file| file.len()).sum();
    }

    fn finish(mut self) -> Figures {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()));
        let memory = status.ok().and_then(|status| {
            let kib = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
            Some(kib.parse::<u64>().ok()? << 10)
        });
        assert!(self.child.wait().unwrap().success());
        self.samples.sort_by(f64::total_cmp);
        Figures { seconds: self.samples[self.samples.len() / 2], memory, disk: self.disk }
    }
}

/// The figures of each contender on `workload`, at the size beside it.
pub fn contest(workload: &str, entries: &[(&Contender, u64)]) -> Vec<Figures> {
    #[cfg(feature = "servers")]
    let server = crate::servers::start(workload);
    #[cfg(not(feature = "servers"))]
    let server: Option<((), String)> = None;
    let url = server.as_ref().map(|(_, url)| url.as_str());
    let start =
        |&(contender, size): &(&Contender, u64)| Running::start(contender, workload, size, url);
    let mut all: Vec<_> = entries.iter().map(start).collect();
    for round in 0..ROUNDS {
        for running in all.iter_mut().filter(|it| round < FEWEST_ROUNDS || it.spent < PATIENCE) {
            running.sample();
        }
    }
    all.into_iter().map(Running::finish).collect()
}

/// A time, to three digits.
pub fn time(seconds: f64) -> String {
    let units = [(1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms")];
    let (unit, name) = units.into_iter().find(|(it, _)| seconds < it * 999.5).unwrap_or((1.0, "s"));
    format!("{} {name}", digits(seconds / unit))
}

/// A number, to three digits at least.
pub fn digits(number: f64) -> String {
    let decimals = usize::from(number < 99.95) + usize::from(number < 9.995);
    format!("{number:.decimals$}")
}
