//! Schema registries.
//!
//! A service opens a `Confluent` or a `Glue` registry, and gives it to `Bus::with_registry`.

#[cfg(feature = "registry")]
mod api;
mod body;
#[cfg(feature = "confluent")]
mod confluent;
#[cfg(feature = "registry")]
mod disk;
#[cfg(feature = "registry")]
mod fetch;
mod frame;
#[cfg(feature = "glue")]
mod glue;
#[cfg(feature = "registry")]
mod health;
#[cfg(feature = "registry")]
mod http;
#[cfg(feature = "registry")]
mod registry;
#[cfg(feature = "registry")]
mod stored;
#[cfg(feature = "registry")]
mod subject;
mod writers;
mod zlib;

#[cfg(feature = "registry")]
pub use api::RegistryError;
#[doc(hidden)]
pub use body::Body;
pub(crate) use body::{Envelope, Unreadable};
#[cfg(feature = "confluent")]
pub use confluent::Confluent;
#[cfg(feature = "registry")]
#[doc(hidden)]
pub use eventsmith_schema::project::AnySchema;
pub(crate) use frame::ID_HEADER;
#[doc(hidden)]
pub use frame::{Frame, SchemaId};
#[cfg(feature = "glue")]
pub use glue::Glue;
#[cfg(feature = "registry")]
#[doc(hidden)]
pub use stored::Stored;
pub(crate) use writers::Writers;
#[cfg(feature = "registry")]
pub use {registry::Registry, subject::SubjectStrategy};
#[cfg(feature = "registry")]
#[doc(hidden)]
pub use {
    registry::Standing,
    subject::{Definition, Subject},
};
