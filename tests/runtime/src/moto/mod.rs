//! moto, which stands in for AWS, behind a proxy on loopback that each test has to itself.
//!
//! The proxy counts requests, injects failures, and notes what AWS would have refused. It also passes
//! on one request at a time and does the waiting of a long poll itself, since moto's queues are not
//! safe from several threads.

mod batch;
mod request;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

pub use batch::Entry;
use eventsmith::Bus;
use eventsmith::transports::admin::{Role, TopicSettings, TopicSpec};
use request::Request;
use serde_json::{Value, json};

/// What follows `aws://` in each kind of URL.
pub const SERVICES: [&str; 4] = ["sns", "sqs", "sqs-standard", "eventbridge"];

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The request fails with this status and code, and has no effect.
    Refuse(u16, &'static str),
    /// It has its effect, and the connection closes with no answer.
    LoseAnswer,
    /// The batch's first entry fails with this code, and the others succeed.
    FailFirstEntry { code: &'static str, is_senders_fault: bool },
}

pub struct Moto {
    /// Keeps this test's queues, topics and bus apart from the others'.
    pub prefix: String,
    endpoint: String,
    shared: Arc<Shared>,
}

struct Shared {
    upstream: String,
    state: Mutex<State>,
    /// Wakes the long polls.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    changes: u64,
    requests: BTreeMap<String, usize>,
    /// For each action, what happens to so many more of its requests.
    faults: BTreeMap<String, (usize, Fault)>,
    sent: Vec<Entry>,
    breaches: Vec<String>,
}

/// The main topic `name`, as `topics apply` would ask for it.
pub fn topic(name: &str, groups: &[&str]) -> TopicSpec {
    let groups = groups.iter().map(ToString::to_string).collect();
    TopicSpec { name: name.into(), role: Role::Main, of: name.into(), settings: TopicSettings::default(), groups }
}

/// The action that publishes on `service`.
pub fn send_action(service: &str) -> &'static str {
    match service {
        "sns" => "PublishBatch",
        "eventbridge" => "PutEvents",
        _ => "SendMessageBatch",
    }
}

impl Moto {
    pub fn start() -> Self {
        let url = std::env::var("EVENTSMITH_TEST_AWS").expect("run this through tests/run");
        assert_eq!(std::env::var("AWS_EC2_METADATA_DISABLED").as_deref(), Ok("true"));
        let upstream = url.trim_start_matches("http://").to_owned();
        let shared = Arc::new(Shared { upstream, state: Mutex::default(), changed: Condvar::new() });
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::clone(&shared));
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let server = Arc::clone(&server);
                std::thread::spawn(move || server.serve(connection));
            }
        });
        Self { prefix: format!("t{:012x}-", fastrand::u64(..1 << 48)), endpoint, shared }
    }

    /// `settings` is empty, or starts with `&`.
    pub fn url(&self, service: &str, settings: &str) -> String {
        let Self { prefix, endpoint, .. } = self;
        let bus = if service == "eventbridge" { format!("/{prefix}bus") } else { String::new() };
        format!("aws://{service}{bus}?endpoint={endpoint}&region=us-east-1&prefix={prefix}&wait=1s{settings}")
    }

    /// A bus that has the topic `accounts`, with these groups.
    pub async fn bus(&self, service: &str, settings: &str, groups: &[&str]) -> Bus {
        let bus = Bus::open(&self.url(service, settings)).await.unwrap();
        bus.transport().admin().unwrap().create_topic(&topic("accounts", groups)).await.unwrap();
        bus
    }

    /// Has `fault` befall the next `count` requests of `action`.
    pub fn inject(&self, action: &str, count: usize, fault: Fault) {
        self.shared.state.lock().unwrap().faults.insert(action.to_owned(), (count, fault));
    }

    pub fn requests(&self, action: &str) -> usize {
        self.shared.state.lock().unwrap().requests.get(action).copied().unwrap_or(0)
    }

    /// Every entry that was sent so far, whatever became of it.
    pub fn sent(&self) -> Vec<Entry> {
        self.shared.state.lock().unwrap().sent.clone()
    }

    /// Calls moto as another program would. `target` is such as `AmazonSQS.SendMessage` or `AWSEvents.PutRule`.
    pub fn call(&self, target: &str, arguments: Value) -> Value {
        let answer = Request::json(target, &arguments).forward(&self.shared.upstream).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        assert!(head.contains(" 200 "), "{answer}");
        serde_json::from_str(body).unwrap_or_default()
    }

    /// The same, for SNS, which takes a form.
    pub fn call_sns(&self, fields: &[(&str, &str)]) {
        let answer = Request::form(fields).forward(&self.shared.upstream).unwrap();
        assert!(answer.lines().next().unwrap().contains(" 200 "), "{answer}");
    }

    /// The URL of the queue that is called `name` after the prefix.
    pub fn queue(&self, name: &str) -> Value {
        self.call("AmazonSQS.GetQueueUrl", json!({ "QueueName": format!("{}{name}", self.prefix) }))["QueueUrl"].take()
    }

    pub fn arn(&self, service: &str, name: &str) -> String {
        format!("arn:aws:{service}:us-east-1:123456789012:{}{name}", self.prefix)
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.shared.state.lock().unwrap().breaches, [""; 0], "AWS would have refused these");
        }
    }
}

impl Shared {
    fn serve(&self, mut connection: TcpStream) -> io::Result<()> {
        let mut request = Request::read(&connection)?;
        let (action, entries) = (request.action(), batch::entries(&request));
        let fault = {
            let mut state = self.state.lock().unwrap();
            *state.requests.entry(action.clone()).or_default() += 1;
            state.breaches.extend(batch::breach(&action, &entries));
            state.sent.extend(entries.iter().filter(|entry| entry.body.is_some()).cloned());
            state.faults.get_mut(&action).and_then(|(left, fault)| {
                *left = left.checked_sub(1)?;
                Some(*fault)
            })
        };
        let content_type = if request.is_form() { "text/xml" } else { "application/x-amz-json-1.0" };
        let response = |status: u16, body: &str| crate::http::response(status, content_type, body);
        let answer = match fault {
            Some(Fault::Refuse(status, code)) if request.is_form() => {
                response(status, &format!("<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>"))
            }
            Some(Fault::Refuse(status, code)) => response(status, &json!({ "__type": code }).to_string()),
            Some(Fault::FailFirstEntry { code, is_senders_fault }) => {
                if entries.len() > 1 {
                    batch::drop_first(&mut request);
                    request.forward(&self.upstream)?;
                }
                response(200, &batch::answer_failing_first(&action, &entries, code, is_senders_fault))
            }
            _ if action == "ReceiveMessage" => self.poll(request)?,
            _ => request.forward(&self.upstream)?,
        };
        if !entries.is_empty() {
            self.state.lock().unwrap().changes += 1;
            self.changed.notify_all();
        }
        if matches!(fault, Some(Fault::LoseAnswer)) { Ok(()) } else { connection.write_all(answer.as_bytes()) }
    }

    fn poll(&self, mut request: Request) -> io::Result<String> {
        let mut arguments: Value = serde_json::from_str(&request.body)?;
        let wait = std::mem::replace(&mut arguments["WaitTimeSeconds"], json!(0)).as_u64().unwrap_or(0);
        let end = Instant::now() + Duration::from_secs(wait);
        request.body = arguments.to_string();
        loop {
            let seen = self.state.lock().unwrap().changes;
            let answer = request.forward(&self.upstream)?;
            if answer.contains("\"ReceiptHandle\"") || !answer.lines().next().is_some_and(|line| line.contains(" 200 "))
            {
                return Ok(answer);
            }
            let (state, left) = (self.state.lock().unwrap(), end.saturating_duration_since(Instant::now()));
            let waited = self.changed.wait_timeout_while(state, left, |state| state.changes == seen).unwrap().1;
            if waited.timed_out() || left.is_zero() {
                return Ok(answer);
            }
        }
    }
}
