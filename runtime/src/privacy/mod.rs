//! Personal data in events: sealed under a key for each person, and erased by destroying that key.
//!
//! ```no_run
//! # #[cfg(feature = "encryption")]
//! # async fn run() -> Result<(), eventsmith::BoxError> {
//! use eventsmith::Bus;
//! use eventsmith::privacy::{KeyStore, Keys, MasterKeys};
//!
//! let store = KeyStore::open("postgres://keys.internal/keys").await?;
//! let keys = Keys::new(&store, MasterKeys::from_env().await?).await?;
//! let bus = Bus::open("kafka://localhost:9092").await?.with_keys(keys);
//! // Later, from any process:
//! store.forget("customer-17").await?;
//! # Ok(())
//! # }
//! ```

pub(crate) mod error;
#[cfg(feature = "encryption")]
pub(crate) mod keys;
#[cfg(feature = "encryption")]
mod layout;
pub(crate) mod marker;
mod pii;
#[cfg(feature = "encryption")]
mod seal;

pub use error::PrivacyError;
#[cfg(feature = "encryption")]
pub use keys::{KEY_LIFETIME, KeyStore, Keys, MasterKeys};
#[cfg(feature = "encryption")]
#[doc(hidden)]
pub use layout::Layout;
#[doc(hidden)]
pub use pii::Personal;
pub use pii::Pii;
pub(crate) use pii::Plain;
