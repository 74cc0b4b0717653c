//! What the suite and the corpus run share: checks against independent implementations.

mod agreement;
mod fastavro;

pub use agreement::{assert_agrees_with_apache_avro, assert_agrees_with_fastavro};
pub use fastavro::Fastavro;
