//! The commands for people on call. Tests named `on_a_broker` need more than the mock has: see `tests/run operations`.

mod groups;
mod other_buses;
mod progress;
mod publish;
mod tail;
mod topics;

use std::io::Write;
use std::process::{Command, Stdio};

use eventsmith::{Avro, Event, Schema};
use eventsmith_runtime_tests::cluster::Cluster;
use eventsmith_runtime_tests::events::{Closed, Posted};
use eventsmith_runtime_tests::stage::Stage;
use eventsmith_schema::avro::Form;
use serde_json::Value;

const MASTER_KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

/// A cluster, and a schema folder that starts with the events of `accounts`. In arguments and files, `~` stands for the
/// cluster's prefix.
struct Site {
    cluster: Cluster,
    folder: tempfile::TempDir,
}

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Site {
    fn new() -> Self {
        let site = Self { cluster: Cluster::any(), folder: tempfile::tempdir().unwrap() };
        std::fs::create_dir(site.folder.path().join("schemas")).unwrap();
        site.declare::<Posted>("");
        site.declare::<Closed>("");
        site
    }

    fn on_a_broker() -> Self {
        let site = Self::new();
        assert!(
            !site.cluster.is_mock(),
            "this test needs EVENTSMITH_TEST_KAFKA; `tests/run operations` starts a broker"
        );
        site
    }

    async fn stage(&self) -> Stage {
        Stage::kafka(&self.cluster, "").await
    }

    /// Adds `text` to a file of the schema folder.
    fn append(&self, name: &str, text: &str) {
        let path = self.folder.path().join("schemas").join(name);
        let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
        writeln!(file, "{}", text.replace('~', &self.cluster.prefix)).unwrap();
    }

    fn replace(&self, name: &str, old: &str, new: &str) {
        let path = self.folder.path().join("schemas").join(name);
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(text.contains(old), "{text}");
        std::fs::write(path, text.replace(old, new)).unwrap();
    }

    /// Adds the schema of a derived event, with `more` settings.
    fn declare<E: Event + Avro>(&self, more: &str) {
        let schema: &Schema = E::schema();
        self.append(&format!("{}.avsc", E::TYPE), &schema.to_json(Form::Identity));
        let settings =
            format!("[events.\"{}\"]\ntopic = \"~{}\"\nkey = {:?}\n{more}", E::TYPE, E::TOPIC, E::KEY_FIELDS);
        self.append("eventsmith.toml", &settings);
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_eventsmith"));
        command.args(line.replace('~', &self.cluster.prefix).split(' ')).current_dir(&self.folder);
        command
            .env("EVENTSMITH_BUS", self.cluster.url(""))
            .env("EVENTSMITH_MASTER_KEYS", MASTER_KEY)
            .env_remove("EVENTSMITH_KEY_STORE")
            .env_remove("EVENTSMITH_REGISTRY")
            .env_remove("EVENTSMITH_SCHEMAS");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn pipe(&self, line: &str, input: impl Into<Vec<u8>>) -> Run {
        let (mut child, input) = (self.command(line).spawn().unwrap(), input.into());
        let mut stdin = child.stdin.take().unwrap();
        // The command may fail before it reads.
        std::thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { status: output.status.code().unwrap(), stdout, stderr }
    }

    fn run(&self, line: &str) -> Run {
        self.pipe(line, "")
    }

    /// What a command that succeeds prints with `--format json`.
    #[track_caller]
    fn objects(&self, line: &str) -> Vec<Value> {
        self.run(&format!("{line} --format json")).says(0, "").objects()
    }
}

impl Run {
    #[track_caller]
    fn says(self, status: i32, text: &str) -> Self {
        let said = format!("{}{}", self.stdout, self.stderr);
        assert!(self.status == status && said.contains(text), "status {}, and not `{text}`: {said}", self.status);
        self
    }

    fn objects(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Lines for `publish --type Posted`: these numbers for each of so many accounts.
fn postings(accounts: usize, sequences: std::ops::Range<i64>) -> String {
    let line = |account, sequence| format!("{{\"account\":\"a-{account}\",\"sequence\":{sequence},\"memo\":\"\"}}\n");
    sequences.flat_map(|sequence| (0..accounts).map(move |account| line(account, sequence))).collect()
}
