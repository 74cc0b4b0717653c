//! What a handler returns, and how generated code calls one.

use std::fmt;

use super::{Context, Store};
use crate::{BoxError, PublishError, Topic};

/// Why a handler failed. `?` on any error makes one that is retried.
pub struct HandlerError {
    cause: BoxError,
    kind: FailureKind,
}

/// What a failure leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The event is tried again, and then dead-lettered.
    Retryable,
    /// The event is dead-lettered at once.
    Permanent,
    /// The event is not at fault. It waits for as long as it takes, and uses up no attempt.
    Infrastructure,
}

impl HandlerError {
    /// A failure that may pass. A publish that the bus did not take counts as infrastructure.
    pub fn retryable(cause: impl Into<BoxError>) -> Self {
        let cause = cause.into();
        let mut chain = std::iter::successors(Some(&*cause as &dyn std::error::Error), |error| error.source());
        let bus_is_down = chain.any(|error| {
            matches!(error.downcast_ref(), Some(PublishError::NotSent { .. } | PublishError::FateUnknown { .. }))
        });
        Self { cause, kind: if bus_is_down { FailureKind::Infrastructure } else { FailureKind::Retryable } }
    }

    /// A failure that no retry can mend.
    pub fn permanent(cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), kind: FailureKind::Permanent }
    }

    /// A failure of something that every event needs, such as the database.
    pub fn infrastructure(cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), kind: FailureKind::Infrastructure }
    }

    /// What it leads to.
    pub fn kind(&self) -> FailureKind {
        self.kind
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
        f.debug_struct("HandlerError").field("cause", &self.cause).field("kind", &self.kind).finish()
    }
}

/// Joins a topic's enum to its handler trait. It is generated with both.
pub trait Dispatch<H, S: Store>: Topic {
    /// Calls the handler's method for this event.
    fn dispatch(&self, handler: &H, cx: &mut Context<S>) -> impl Future<Output = Result<(), HandlerError>> + Send;

    /// Calls the handler's method for a message with no payload.
    fn dispatch_tombstone(handler: &H, cx: &mut Context<S>) -> impl Future<Output = Result<(), HandlerError>> + Send;
}
