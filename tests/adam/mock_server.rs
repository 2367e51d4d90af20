//! A scripted OpenAI-compatible server on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use crate::harness::TestWorkspace;

pub const KEY: &str = "sk-test-0123456789abcdef";

/// A raw HTTP response, and whether the connection then stays open without sending more data.
#[derive(Clone)]
pub struct MockResponse(String, bool);

impl MockResponse {
    pub fn from_status(status: u16, headers: &str, body: Value) -> Self {
        Self(
            format!(
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-type: application/json\r\n{headers}\r\n{body}"
            ),
            false,
        )
    }

    pub fn from_chunks(chunks: impl IntoIterator<Item = Value>) -> Self {
        let events: String = chunks
            .into_iter()
            .map(|chunk| format!("data: {chunk}\n\n"))
            .collect();
        Self(
            format!(
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n{events}"
            ),
            false,
        )
    }

    /// Streams `deltas`, then a chunk with only the finish `reason`, then one with only the token
    /// usage.
    pub fn from_deltas(deltas: impl IntoIterator<Item = Value>, reason: &str) -> Self {
        let final_chunks = [
            json!({ "choices": [{ "finish_reason": reason }] }),
            json!({ "choices": [], "usage": { "prompt_tokens": 11, "completion_tokens": 7 } }),
        ];
        Self::from_chunks(
            deltas
                .into_iter()
                .map(build_delta_chunk)
                .chain(final_chunks),
        )
    }

    pub fn from_text(text: &str) -> Self {
        Self::from_deltas(
            text.split_inclusive(' ')
                .map(|word| json!({ "content": word })),
            "stop",
        )
    }

    pub fn from_tool_call(name: &str, arguments: Value) -> Self {
        Self::from_deltas(
            [
                json!({ "tool_calls": [{ "index": 0, "id": "c1", "function": { "name": name, "arguments": arguments.to_string() } }] }),
            ],
            "tool_calls",
        )
    }

    pub fn with_stall(self) -> Self {
        Self(self.0, true)
    }

    pub fn new_unresponsive() -> Self {
        Self(String::new(), true)
    }
}

pub fn build_delta_chunk(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta }] })
}

pub struct MockServer {
    pub url: String,
    /// The head (request line and headers) and JSON body of each request received.
    requests: Arc<Mutex<Vec<(String, Value)>>>,
}

impl MockServer {
    /// Serves `responses` in order, and repeats the last for any further request.
    pub fn start_server(responses: impl Into<Vec<MockResponse>>) -> Self {
        let responses = responses.into();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = Arc::clone(&server.requests);
        std::thread::spawn(move || {
            let mut open_streams = Vec::new();
            for (request_index, stream) in listener.incoming().enumerate() {
                let mut stream = BufReader::new(stream.unwrap());
                let mut head = String::new();
                while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).unwrap() > 0 {}
                let length = head
                    .lines()
                    .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut body = vec![0; length.unwrap_or(0)];
                stream.read_exact(&mut body).unwrap();
                requests
                    .lock()
                    .unwrap()
                    .push((head, serde_json::from_slice(&body).unwrap_or_default()));
                let MockResponse(response, stays_open) =
                    &responses[request_index.min(responses.len() - 1)];
                stream.get_mut().write_all(response.as_bytes()).ok();
                open_streams.extend(stays_open.then_some(stream));
            }
        });
        server
    }

    pub fn get_request_bodies(&self) -> Vec<Value> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .map(|request| request.1.clone())
            .collect()
    }

    pub fn get_host(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    pub fn get_first_request_head(&self) -> String {
        self.requests.lock().unwrap()[0].0.clone()
    }

    /// Returns the content of the last message in request `request_index`.
    pub fn get_last_message(&self, request_index: usize) -> String {
        self.get_request_bodies()[request_index]["messages"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()["content"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}

impl TestWorkspace {
    pub fn with_mock_llm(responses: impl Into<Vec<MockResponse>>) -> (Self, MockServer) {
        let mut workspace = Self::new();
        let server = MockServer::start_server(responses);
        workspace.environment = vec![
            ("ADAM_LLM_URL", server.url.clone()),
            ("ADAM_LLM_MODEL", "scripted".to_owned()),
            ("ADAM_LLM_KEY", KEY.to_owned()),
        ];
        (workspace, server)
    }
}
