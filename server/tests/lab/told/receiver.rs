//! A webhook on loopback that keeps what it is sent.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use serde_json::Value;

use crate::kit::items;

#[derive(Default)]
struct State {
    status: u16,
    /// Each body, with the status that it was answered with.
    posts: Vec<(u16, Value)>,
}

pub struct Receiver {
    pub origin: String,
    state: Arc<Mutex<State>>,
}

impl Receiver {
    pub fn answering(status: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { status, ..State::default() }));
        let shared = state.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|socket| answer(socket, &shared)));
        Self { origin, state }
    }

    pub fn answer(&self, status: u16) {
        self.state.lock().unwrap().status = status;
    }

    pub fn bodies(&self, status: u16) -> Vec<Value> {
        let posts = &self.state.lock().unwrap().posts;
        posts.iter().filter(|post| post.0 == status).map(|post| post.1.clone()).collect()
    }

    /// The notices about `name` that were answered with `status`.
    pub fn notices(&self, status: u16, name: &str) -> Vec<Value> {
        let all = self.bodies(status).into_iter().flat_map(|body| items(&body["notices"]));
        all.filter(|notice| notice["name"] == name || notice["namespace"] == name).collect()
    }
}

fn answer(socket: TcpStream, state: &Mutex<State>) {
    let mut reader = BufReader::new(&socket);
    let head =
        Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
    let mut state = state.lock().unwrap();
    let status = state.status;
    state.posts.push((status, body));
    // Like many servers, it quotes the path in an error.
    let _ = write!(&socket, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{}", head.join(" "));
}
