//! Saving and restoring snapshots, a piece at a time.

use std::io;

use bytes::{Bytes, BytesMut};
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::request::PATIENCE;
use crate::{Client, Endpoint, Error};

const CHUNK_BYTES: usize = 64 << 10;

pub struct Download {
    endpoint: Endpoint,
    body: Incoming,
}

impl Download {
    /// The next piece of the archive, or `None` once all of it has come.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        let Self { endpoint, body } = self;
        let frame =
            async { body.frame().await.transpose().map_err(|error| endpoint.broken(&error)) };
        let frame = endpoint.within(PATIENCE, frame).await?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }
}

impl Client {
    pub async fn save_snapshot(&self) -> Result<Download, Error> {
        let body = self.endpoint.within(PATIENCE, self.get("snapshot").stream()).await?;
        Ok(Download { endpoint: self.endpoint.clone(), body })
    }

    pub async fn restore_snapshot(
        &self,
        archive: impl AsyncRead + Send + Unpin + 'static,
        allow_loss: bool,
    ) -> Result<(), Error> {
        let frames = stream::try_unfold(archive, |mut archive| async {
            let mut chunk = BytesMut::with_capacity(CHUNK_BYTES);
            let length = archive.read_buf(&mut chunk).await?;
            io::Result::Ok((length > 0).then(|| (Frame::data(chunk.freeze()), archive)))
        });
        let request = self.put("snapshot").flag("allow-loss", allow_loss);
        request.upload(StreamBody::new(frames).boxed_unsync()).await
    }
}
