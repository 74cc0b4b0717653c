//! Generates the event types.

fn main() -> eventsmith_codegen::Result<()> {
    eventsmith_codegen::compile("../../schemas")
}
