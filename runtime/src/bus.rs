//! A connection to a bus, opened from a URL.

use std::sync::Arc;

use crate::transports::{self, Transport};

/// Why a bus, a producer or a consumer could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL or a setting is wrong. Trying again will not help.
    #[error("{0}")]
    Config(String),
    /// The bus could not be reached, or refused.
    #[error("{0}")]
    Transport(String),
    /// Handlers were still running at the deadline for shutting down. Their events were not
    /// committed, and will be delivered again.
    #[error("{0} handlers were still running at the shutdown deadline; their events will be delivered again")]
    ShutdownDeadline(usize),
}

/// A handle to a bus. Clones share one connection.
#[derive(Clone, Debug)]
pub struct Bus {
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) source: Arc<str>,
    pub(crate) allows_clear_pii: bool,
}

impl Bus {
    /// Opens `memory://` or `kafka://host:9092,other:9092?setting=value`.
    ///
    /// Within a process, the same `memory://` URL is the same bus for as long as one is open.
    pub async fn open(url: &str) -> Result<Self, Error> {
        transports::open(url).map(Self::new)
    }

    /// An in-memory bus that nothing else shares, as a test wants.
    #[cfg(feature = "tokio")]
    pub fn memory() -> Self {
        Self::new(Arc::new(transports::Memory::default()))
    }

    /// A bus on any transport.
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        let program = std::env::current_exe().ok().and_then(|path| Some(path.file_stem()?.to_str()?.to_owned()));
        Self { transport, source: program.as_deref().unwrap_or("eventsmith").into(), allows_clear_pii: false }
    }

    /// Sets the `ce_source` of what is published. It is the program's name by default, and must be
    /// the same for every instance of a service: consumers tell duplicates by source and id.
    pub fn with_source(self, source: &str) -> Self {
        Self { source: source.into(), ..self }
    }

    /// Lets events with `x-pii` fields be published, readable by all who can read the topic.
    pub fn allow_clear_personal_data(self) -> Self {
        Self { allows_clear_pii: true, ..self }
    }

    /// The transport, to send or read raw messages.
    pub fn transport(&self) -> &dyn Transport {
        &*self.transport
    }
}
