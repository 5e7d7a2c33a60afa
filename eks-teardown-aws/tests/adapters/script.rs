//! A loopback server that gives every request one scripted answer, and keeps the requests.

use std::sync::{Arc, Mutex};

use aws_types::SdkConfig;
use eks_teardown_testkit::dummy_config;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// The method and the target.
    pub(crate) line: String,
    pub(crate) body: String,
}

impl Request {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// Whether a form body has this `name=value`.
    pub(crate) fn has(&self, parameter: &str) -> bool {
        self.body.split('&').any(|pair| pair == parameter)
    }
}

pub(crate) struct Script {
    pub(crate) endpoint: String,
    requests: Arc<Mutex<Vec<Request>>>,
    task: JoinHandle<()>,
}

impl Script {
    pub(crate) async fn reply(status: u16, body: impl ToString) -> Self {
        let body = body.to_string();
        let head = format!("HTTP/1.1 {status} X\r\nx-amzn-requestid: req-1\r\nconnection: close");
        Self::raw(Some(format!(
            "{head}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )))
        .await
    }

    /// A success of one of the XML APIs other than EC2.
    pub(crate) async fn result(action: &str, inner: &str) -> Self {
        let result = format!("<{action}Result>{inner}</{action}Result>");
        Self::ec2(action, &result).await
    }

    pub(crate) async fn ec2(action: &str, inner: &str) -> Self {
        Self::reply(200, format!("<{action}Response>{inner}</{action}Response>")).await
    }

    /// Writes these bytes and hangs up, or with `None` never answers.
    pub(crate) async fn raw(answer: Option<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let seen = requests.clone();
        let task = tokio::spawn(async move {
            let mut waiting = Vec::new();
            loop {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                if let Some(request) = read(&mut stream).await {
                    seen.lock().unwrap().push(request);
                }
                match &answer {
                    Some(answer) => _ = stream.write_all(answer.as_bytes()).await,
                    None => waiting.push(stream),
                }
            }
        });
        Self {
            endpoint,
            requests,
            task,
        }
    }

    pub(crate) fn config(&self) -> SdkConfig {
        dummy_config(&self.endpoint)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub(crate) fn only_request(&self) -> Request {
        let [request] = self.requests().try_into().expect("exactly one request");
        request
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn read(stream: &mut BufReader<TcpStream>) -> Option<Request> {
    let mut head = String::new();
    while stream.read_line(&mut head).await.ok()? > "\r\n".len() {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).await.ok()?;
    Some(Request {
        line: head.split_once(" HTTP/")?.0.to_owned(),
        body: String::from_utf8(body).unwrap(),
    })
}
