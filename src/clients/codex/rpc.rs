//! A connection to the daemon: JSON-RPC, over a WebSocket, over a Unix socket.

use std::collections::VecDeque;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use tungstenite::WebSocket;

use crate::clients::inbox;
use crate::clients::json::Fields;
use crate::sys::text;

/// The daemon answers in a few milliseconds, and the watcher must not wait long for one that hangs.
pub const ANSWERS_WITHIN: Duration = Duration::from_secs(1);

pub struct Rpc {
    socket: WebSocket<UnixStream>,
    last_id: u64,
    /// What came while something else was waited for.
    unread: VecDeque<Value>,
}

pub fn socket(home: &Path) -> PathBuf {
    home.join("app-server-control/app-server-control.sock")
}

impl Rpc {
    pub fn open(home: &Path) -> Result<Self> {
        // The link's own path may be too long for a socket's address.
        let stream = inbox::connect(&socket(home).canonicalize()?)?;
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(ANSWERS_WITHIN))?;
        stream.set_write_timeout(Some(ANSWERS_WITHIN))?;
        let (socket, _) =
            tungstenite::client("ws://localhost/", stream).map_err(|error| anyhow!("{error}"))?;
        let mut rpc = Self { socket, last_id: 0, unread: VecDeque::new() };
        let client = json!({"name": "supervise", "version": env!("CARGO_PKG_VERSION")});
        // A subscription's first page of turns is counted as experimental.
        rpc.call("initialize", json!({"clientInfo": client, "capabilities": {"experimentalApi": true}}))?;
        rpc.send(&json!({"method": "initialized"})).map(|()| rpc)
    }

    pub fn send(&mut self, message: &Value) -> Result<()> {
        Ok(self.socket.send(message.to_string().into())?)
    }

    /// Returns the id by which `reply` finds the answer.
    pub fn ask(&mut self, method: &str, params: Value) -> Result<u64> {
        self.last_id += 1;
        self.send(&json!({"id": self.last_id, "method": method, "params": params})).map(|()| self.last_id)
    }

    /// The outer error says that no answer came, and the inner one is the daemon's refusal.
    pub fn reply(&mut self, id: u64) -> Result<Result<Value>> {
        let mut reply =
            self.take(ANSWERS_WITHIN, |message| message["id"] == id && message["method"].is_null())?;
        Ok(match reply.first(&["/error/message"]) {
            Some(words) => Err(anyhow!("its daemon says: {}", text::line(words, 200))),
            None => Ok(reply["result"].take()),
        })
    }

    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let id = self.ask(method, params)?;
        self.reply(id)?
    }

    /// The first message that is wanted. The others are kept.
    pub fn take(&mut self, limit: Duration, is_wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        if let Some(found) = self.unread.iter().position(&is_wanted).and_then(|n| self.unread.remove(n)) {
            return Ok(found);
        }
        let began = Instant::now();
        while let Some(left) = limit.checked_sub(began.elapsed()).filter(|left| !left.is_zero()) {
            self.socket.get_ref().set_read_timeout(Some(left))?;
            let data = self.socket.read().context("its daemon does not answer")?.into_data();
            match serde_json::from_slice(&data) {
                Ok(message) if is_wanted(&message) => return Ok(message),
                Ok(message) => self.unread.push_back(message),
                Err(_) => {}
            }
        }
        bail!("its daemon does not answer")
    }
}
