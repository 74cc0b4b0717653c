//! Generates the events that are timed.

fn main() -> eventsmith_codegen::Result<()> {
    eventsmith_codegen::compile("schemas")
}
