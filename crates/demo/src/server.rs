//! Replaces the web server and the gateway in the demo: serves HTTP on an in-memory stream.

use std::convert::Infallible;
use std::io::{self, BufWriter, Write};
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{CONTENT_TYPE, HOST, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use melbis_wire::{SignedHeaders, frame};
use tokio::io::DuplexStream;
use tokio::sync::mpsc;

use crate::Demo;

/// A small reply fits in one chunk, and a large one buffers at most `MAX_QUEUED_CHUNKS` in memory.
const CHUNK_BYTES: usize = 64 << 10;
const MAX_QUEUED_CHUNKS: usize = 4;

pub(crate) fn serve_connection(demo: Demo, stream: DuplexStream) {
    let service = service_fn(move |request| handle_http_request(demo.clone(), request));
    tokio::spawn(
        http1::Builder::new().auto_date_header(false).serve_connection(TokioIo::new(stream), service),
    );
}

async fn handle_http_request(
    demo: Demo,
    request: Request<Incoming>,
) -> Result<Response<ChunkedBody>, hyper::Error> {
    let (head, body) = request.into_parts();
    let mut body = body.collect().await?.aggregate().reader();
    let (sender, receiver) = mpsc::channel(MAX_QUEUED_CHUNKS);
    tokio::task::spawn_blocking(move || {
        let get_header = |name| {
            head.headers.get(name).and_then(|value: &HeaderValue| value.to_str().ok()).unwrap_or_default()
        };
        let request = melbis_engine::Request {
            signed_headers: SignedHeaders {
                envelope: get_header(SignedHeaders::ENVELOPE_HEADER).into(),
                signature: get_header(SignedHeaders::SIGNATURE_HEADER).into(),
            },
            host_header: get_header(HOST.as_str()),
            address: Ipv4Addr::LOCALHOST.into(),
            body: &mut body,
        };
        melbis_engine::handle_request(
            request,
            &demo,
            &mut BufWriter::with_capacity(CHUNK_BYTES, ChannelWriter(sender)),
        )
    });
    let mut response = Response::new(ChunkedBody(receiver));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(frame::CONTENT_TYPE));
    Ok(response)
}

struct ChannelWriter(mpsc::Sender<Bytes>);

impl Write for ChannelWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Bytes::copy_from_slice(bytes)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct ChunkedBody(mpsc::Receiver<Bytes>);

impl Body for ChunkedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(context).map(|chunk| chunk.map(|bytes| Ok(Frame::data(bytes))))
    }
}
