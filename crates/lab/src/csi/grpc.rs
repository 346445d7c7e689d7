//! Serves unary gRPC calls on a Unix socket.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::{BufMut, Bytes, BytesMut};
use h2::RecvStream;
use h2::server::SendResponse;
use http::{HeaderMap, HeaderValue, Request, Response};
use tokio::net::{UnixListener, UnixStream};

/// Takes a method's name and its encoded request, and gives the encoded reply. It may block.
pub type Handler = Arc<dyn Fn(&str, &[u8]) -> Result<Vec<u8>> + Send + Sync>;

/// A message follows a flag for compression, and its length.
const PREFIX_BYTES: usize = 5;
const INTERNAL: u16 = 13;

pub fn serve(socket: &Path, handler: &Handler) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        std::fs::remove_file(socket).ok();
        let listener =
            UnixListener::bind(socket).with_context(|| format!("listening on {}", socket.display()))?;
        loop {
            tokio::spawn(converse(listener.accept().await?.0, handler.clone()));
        }
    })
}

async fn converse(stream: UnixStream, handler: Handler) -> Result<()> {
    let mut connection = h2::server::handshake(stream).await?;
    while let Some((request, respond)) = connection.accept().await.transpose()? {
        tokio::spawn(answer(request, respond, handler.clone()));
    }
    Ok(())
}

async fn answer(
    mut request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
    handler: Handler,
) -> Result<()> {
    let method = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
    let mut body = Vec::new();
    while let Some(part) = request.body_mut().data().await.transpose()? {
        request.body_mut().flow_control().release_capacity(part.len())?;
        body.extend(part);
    }
    let reply =
        tokio::task::spawn_blocking(move || handler(&method, body.get(PREFIX_BYTES..).unwrap_or_default()))
            .await?;
    let mut stream = respond
        .send_response(Response::builder().header("content-type", "application/grpc").body(())?, false)?;
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", HeaderValue::from(if reply.is_ok() { 0 } else { INTERNAL }));
    match reply {
        Ok(message) => {
            let mut framed = BytesMut::from(&[0][..]);
            framed.put_u32(message.len().try_into()?);
            framed.extend(message);
            stream.send_data(framed.freeze(), false)?;
        }
        Err(error) => {
            _ = trailers.insert("grpc-message", format!("{error:#}").replace('\n', " ").try_into()?)
        }
    }
    Ok(stream.send_trailers(trailers)?)
}
