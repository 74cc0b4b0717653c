//! How two JSON Schemas are compared.

/// What is taken for granted about the two sides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reading {
    /// Producers write only the properties that they declare, and consumers pass over those that
    /// they do not know.
    #[default]
    Declared,
    /// A producer may write any valid document, and a consumer takes only valid ones.
    Strict,
}
