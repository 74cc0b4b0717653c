//! Avro's binary primitives, shared by generated codecs and by the tools that work from a schema.

mod fault;
mod reader;
mod text;
mod writer;

pub use fault::Fault;
pub use reader::Reader;
pub use writer::Writer;
