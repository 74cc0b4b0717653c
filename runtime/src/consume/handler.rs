//! What a handler returns, and how generated code calls one.

use std::fmt;

use super::{Context, Store};
use crate::{BoxError, Topic};

/// Why a handler failed. `?` on any error makes one that is retried.
pub struct HandlerError {
    cause: BoxError,
    permanent: bool,
}

impl HandlerError {
    /// A failure that may pass. The event is tried again, and then dead-lettered.
    pub fn retryable(cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), permanent: false }
    }

    /// A failure that no retry can mend. The event is dead-lettered at once.
    pub fn permanent(cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), permanent: true }
    }

    /// Whether retrying is pointless.
    pub fn is_permanent(&self) -> bool {
        self.permanent
    }
}

impl<E: Into<BoxError>> From<E> for HandlerError {
    fn from(cause: E) -> Self {
        Self::retryable(cause)
    }
}

/// The error, followed by its causes.
impl fmt::Display for HandlerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        std::iter::successors(self.cause.source(), |cause| cause.source()).try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl fmt::Debug for HandlerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HandlerError").field("cause", &self.cause).field("permanent", &self.permanent).finish()
    }
}

/// Joins a topic's enum to its handler trait. It is generated with both.
pub trait Dispatch<H, S: Store>: Topic {
    /// Calls the handler's method for this event.
    fn dispatch(&self, handler: &H, cx: &mut Context<S>) -> impl Future<Output = Result<(), HandlerError>> + Send;

    /// Calls the handler's method for a message with no payload.
    fn dispatch_tombstone(handler: &H, cx: &mut Context<S>) -> impl Future<Output = Result<(), HandlerError>> + Send;
}
