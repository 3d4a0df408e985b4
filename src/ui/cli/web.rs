use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};

use super::common::Exit;
use super::out;
use crate::api::Host;
use crate::api::web_address::Address;
use crate::model::action::Actor;
use crate::model::question::WhoAmI;
use crate::sys::{clock, process};
use crate::ui::{colour, web};

/// A server whose token has just been revoked gives up its port within this time.
const FREED_WITHIN: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; by default the last one if the address is kept, and else any that is free
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Open the page in the browser
    #[arg(long)]
    open: bool,
    /// Revoke the address that is kept, and serve a new one
    #[arg(long)]
    new_token: bool,
}

pub fn run(host: &'static dyn Host, args: &Args) -> Result<Exit> {
    let actor = host.request(WhoAmI)?;
    let address = Address::open(actor, args.new_token)?;
    let mut warnings = Vec::from_iter(address.warning.clone());
    if args.new_token && !address.is_kept {
        warnings.push(
            "no address is kept, so a page that is still being served stays valid until its server is ended"
                .into(),
        );
    }
    let listener = listen(&address, args, &mut warnings)?;
    let public = address.public.as_ref().map(|url| url.origin.clone());
    let site = web::Site::new(host, actor, address);
    let url = format!("http://{}{}", listener.local_addr()?, site.root());
    let for_phone = public.map(|origin| with_code(&(origin + &site.root()))).transpose()?;
    out::print(&format!("{url}\n{}", for_phone.unwrap_or_default()));
    warnings.iter().for_each(|warning| out::warn(warning));
    if actor != Actor::Person {
        out::warn("this was not started by a person at a terminal, so the page offers no approvals");
    }
    if actor != Actor::Person && args.new_token {
        out::warn("for the same reason, the address of a page that a person has started is not revoked");
    }
    if args.open {
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        let open = |doorway| Ok(process::spawn_unwatched(Command::new(opener).arg(doorway))?);
        match Address::write_doorway(&url).and_then(open) {
            Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
            Err(error) => out::warn(&format!("cannot run {opener}: {error}; open the address yourself")),
        }
    }
    web::serve(listener, site).map(|()| Exit::Done)
}

fn listen(address: &Address, args: &Args, warnings: &mut Vec<String>) -> Result<TcpListener> {
    let bind = |port: u16| {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port}"))
    };
    let wanted = args.port.or(address.port).unwrap_or(0);
    let patience = if args.new_token { FREED_WITHIN } else { Duration::ZERO };
    match clock::poll(patience, || bind(wanted).ok()).map_or_else(|| bind(wanted), Ok) {
        Ok(listener) => address.remember_port(listener.local_addr()?.port()).map(|()| listener),
        // Bookmarks and the proxy know the usual port, so it is tried again at the next start.
        Err(error) if args.port.is_none() => {
            warnings.push(format!("{error:#}; no bookmark or proxy leads to the port that is used instead"));
            bind(0)
        }
        failure => failure,
    }
}

/// The address, and below it its QR code. Without colour, the terminal is taken to be dark.
fn with_code(url: &str) -> Result<String> {
    let code = QrCode::with_error_correction_level(url, EcLevel::L)?;
    let blocks = code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    let (white_on_black, plain) = if colour::is_wanted() { ("\x1b[97;40m", "\x1b[m") } else { ("", "") };
    Ok(blocks.lines().fold(format!("{url}\n"), |all, row| format!("{all}{white_on_black}{row}{plain}\n")))
}
