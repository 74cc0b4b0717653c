//! A request to AWS, as the proxy reads it and passes it on.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;

use serde_json::Value;

use crate::http;

pub struct Request {
    /// By their names in lowercase.
    headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn read(connection: &TcpStream) -> io::Result<Self> {
        let http::Request { mut headers, body, .. } = http::Request::read(connection)?;
        // The proxy may change the body.
        headers.remove("content-length");
        Ok(Self { headers, body })
    }

    /// moto tells the service from the signature, which it does not check.
    fn new(service: &str, content_type: &str, body: String) -> Self {
        let signature =
            format!("AWS4-HMAC-SHA256 Credential=testing/20270101/us-east-1/{service}/aws4_request, Signature=0");
        let headers = [("host", "127.0.0.1"), ("authorization", &signature), ("content-type", content_type)];
        Self { headers: headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into(), body }
    }

    pub fn json(target: &str, arguments: &Value) -> Self {
        let (service, version) = if target.starts_with("AmazonSQS") { ("sqs", "1.0") } else { ("events", "1.1") };
        let mut request = Self::new(service, &format!("application/x-amz-json-{version}"), arguments.to_string());
        request.headers.insert("x-amz-target".into(), target.into());
        request
    }

    pub fn form(fields: &[(&str, &str)]) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self::new("sns", "application/x-www-form-urlencoded", body)
    }

    pub fn is_form(&self) -> bool {
        !self.headers.contains_key("x-amz-target")
    }

    pub fn fields(&self) -> BTreeMap<String, String> {
        form_urlencoded::parse(self.body.as_bytes()).into_owned().collect()
    }

    pub fn action(&self) -> String {
        match self.headers.get("x-amz-target") {
            Some(target) => target.rsplit('.').next().unwrap_or_default().to_owned(),
            None => self.fields().remove("Action").unwrap_or_default(),
        }
    }

    /// The whole answer of the server at `address`.
    pub fn forward(&self, address: &str) -> io::Result<String> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap();
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let (mut server, mut answer, body) = (TcpStream::connect(address)?, String::new(), &self.body);
        let text =
            format!("POST / HTTP/1.1\r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n{body}", body.len());
        server.write_all(text.as_bytes())?;
        // The server waits a while for more, unless it sees that none can come.
        server.shutdown(std::net::Shutdown::Write)?;
        server.read_to_string(&mut answer)?;
        Ok(answer)
    }
}
