use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;

use anyhow::{Context, Result};

use super::Exit;
use super::out::{self, say};
use crate::api::Host;
use crate::model::action::Actor;
use crate::model::question::WhoAmI;
use crate::sys::process;
use crate::ui::web;

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; by default, any that is free
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Open the page in the browser
    #[arg(long)]
    open: bool,
}

pub fn run(host: &'static dyn Host, args: &Args) -> Result<Exit> {
    let port = args.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port}"))?;
    let actor = host.request(WhoAmI)?;
    let site = web::Site::new(host, actor);
    let url = format!("http://{}{}", listener.local_addr()?, site.root());
    say!("{url}");
    if actor != Actor::Person {
        out::warn("this was not started by a person at a terminal, so the page offers no approvals");
    }
    if args.open {
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        match process::spawn_unwatched(Command::new(opener).arg(&url)) {
            Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
            Err(error) => out::warn(&format!("cannot run {opener}: {error}; open the address yourself")),
        }
    }
    web::serve(listener, site).map(|()| Exit::Done)
}
