//! The schema model of eventsmith: readers with source positions,
//! fingerprints, resolution, compatibility and the lock.
//!
//! Applications depend on `eventsmith` and `eventsmith-codegen`, which pin this crate exactly. Its
//! API serves them, and may change in any release.

/// An enum whose variants have names that users and their scripts rely on.
macro_rules! stable_names {
    ($(#[doc = $about:literal])+ pub enum $kind:ident { $($(#[doc = $doc:literal])+ $variant:ident = $name:literal,)+ }) => {
        $(#[doc = $about])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $kind {
            $($(#[doc = $doc])+ $variant,)+
        }

        impl $kind {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name that users see.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }
    };
}

pub mod avro;
pub mod binary;
pub mod diagnostic;
#[cfg(feature = "project")]
pub mod gate;
pub mod json;
pub mod json_schema;
mod level;
pub mod limits;
#[cfg(feature = "project")]
pub mod parallel;
#[cfg(feature = "plain-json")]
pub mod plain;
#[cfg(feature = "project")]
pub mod project;
#[cfg(feature = "project")]
pub mod report;
pub mod resolve;
pub mod source;
pub mod topic;
pub mod units;

pub use level::Level;
