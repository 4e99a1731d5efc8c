//! Listening and serving.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use crate::guard::Guard;
use crate::input::Input;
use crate::routes;
use crate::session::Session;

/// A server for one scenario that listens on 127.0.0.1.
pub struct Explorer {
    listener: TcpListener,
    guard: Guard,
    session: Session,
}

impl Explorer {
    /// Starts to listen; port 0 takes a free one.
    pub fn bind(port: u16, input: Input) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let guard = Guard::new(listener.local_addr()?.port())?;
        Ok(Self { listener, guard, session: Session::new(input) })
    }

    /// The page's address. It holds the token without which no request is answered.
    pub fn address(&self) -> String {
        self.guard.address()
    }

    /// Answers requests until the process ends. Simulations run on rayon's threads.
    pub fn serve(self) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        let app = routes::router(Arc::new(self.guard), Arc::new(self.session));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(self.listener)?, app).await })
    }
}
