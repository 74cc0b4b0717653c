//! A small HTTP server on loopback, for stand-ins.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

/// Answers each request with a status and a body, until the process ends. It gives its URL.
pub fn serve(
    tls: Option<Arc<ServerConfig>>,
    answer: impl Fn(&Request) -> (u32, String) + Send + Sync + 'static,
) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (tls, answer) = (tls.clone(), Arc::clone(&answer));
            std::thread::spawn(move || match tls {
                Some(tls) => exchange(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket), &*answer),
                None => exchange(socket, &*answer),
            });
        }
    });
    url
}

/// The URL of a server that hangs up on every client.
pub fn hanging_up() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    url
}

fn exchange(mut stream: impl Read + Write, answer: &dyn Fn(&Request) -> (u32, String)) -> io::Result<()> {
    let (status, body) = answer(&Request::read(&mut stream)?);
    stream.write_all(response(status, "application/json", &body).as_bytes())?;
    stream.flush()
}

/// A whole answer, after which the connection closes.
pub fn response(status: impl Display, content_type: &str, body: &str) -> String {
    let head = format!("content-type: {content_type}\r\ncontent-length: {}\r\nconnection: close", body.len());
    format!("HTTP/1.1 {status} -\r\n{head}\r\n\r\n{body}")
}

impl Request {
    /// Reads the one request that a connection carries.
    pub fn read(stream: impl Read) -> io::Result<Self> {
        let mut stream = BufReader::new(stream);
        let head: Vec<String> =
            stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let (method, rest) = head.first().and_then(|line| line.split_once(' ')).ok_or(io::ErrorKind::UnexpectedEof)?;
        let target = rest.split(' ').next().unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let fields = head[1..].iter().filter_map(|line| line.split_once(':'));
        let headers: BTreeMap<_, _> =
            fields.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body)?;
        let body = String::from_utf8(body).map_err(io::Error::other)?;
        Ok(Self { method: method.into(), path: path.into(), query: query.into(), headers, body })
    }
}
