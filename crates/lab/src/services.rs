//! The lab's own daemon: the way in from the host's loopback, the registry and the provisioner.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use anyhow::{Context, Result};

use crate::{images, network, provisioner, state};

pub fn run() -> Result<()> {
    // A socket stays in the namespace where it was made, so this one listens on the host.
    let listener = TcpListener::bind("127.0.0.1:0").context("listening on the host's loopback")?;
    network::enter()?;
    images::registry::start()?;
    provisioner::start()?;
    state::write(&state::path("address"), format!("https://{}", listener.local_addr()?))?;
    for client in listener.incoming().flatten() {
        thread::spawn(move || forward(&client));
    }
    Ok(())
}

fn forward(client: &TcpStream) -> io::Result<()> {
    let server = TcpStream::connect(network::API)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| pump(client, &server));
        pump(&server, client);
        // Nothing more can be answered, so the client must not go on sending.
        client.shutdown(Shutdown::Both)
    })
}

fn pump(mut from: &TcpStream, mut to: &TcpStream) {
    let how = if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
    to.shutdown(how).ok();
}
