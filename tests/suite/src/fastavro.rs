//! Talks to `fastavro_oracle.py`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

/// A Python process with fastavro.
pub struct Fastavro {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Fastavro {
    /// Starts the Python that `tests/run` has prepared.
    pub fn start() -> Self {
        let python =
            std::env::var_os("EVENTSMITH_TEST_PYTHON").expect("this test needs fastavro; run it through tests/run");
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/fastavro_oracle.py");
        let mut process =
            Command::new(python).arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(process.stdout.take().unwrap()), process }
    }

    fn ask(&mut self, request: Value) -> Value {
        writeln!(self.process.stdin.as_mut().unwrap(), "{request}").unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).unwrap_or_else(|_| panic!("fastavro failed on {request}"))
    }

    /// Seeded random values: fastavro's bytes for each, and the value as serde writes our types.
    pub fn random_values(&mut self, schema: &str, seed: u64, count: usize) -> Vec<(Vec<u8>, Value)> {
        let values: Vec<(String, Value)> =
            serde_json::from_value(self.ask(json!({"op": "generate", "schema": schema, "seed": seed, "count": count})))
                .unwrap();
        values.into_iter().map(|(datum, value)| (hex::decode(datum).unwrap(), value)).collect()
    }

    /// Has fastavro resolve `written`. Gives an error if it cannot, or if `ours`, a datum of the
    /// reader's schema, holds another value.
    pub fn resolves_to(
        &mut self,
        writer: &str,
        reader: &str,
        written: &[u8],
        ours: Option<&[u8]>,
    ) -> Result<(), String> {
        let request = json!({"op": "resolve", "writer": writer, "reader": reader, "written": hex::encode(written), "ours": ours.map(hex::encode)});
        self.ask(request).as_str().map_or(Ok(()), |complaint| Err(complaint.to_owned()))
    }
}

impl Drop for Fastavro {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.wait();
    }
}
