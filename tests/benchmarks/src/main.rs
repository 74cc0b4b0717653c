//! eventsmith beside its peers. Start it with `tests/bench SUITE [--json]`.

mod builds;
mod codec;
mod commands;
mod compile;
mod events;
mod evolved;
mod gate;
mod generate;
mod json;
mod peers;
mod process;
mod schemas;
mod streams;

fn main() {
    let table = eventsmith_timing::Table::from_arguments();
    match std::env::args().nth(1).as_deref() {
        Some("codec") => codec::run(&table),
        Some("json") => json::run(&table),
        Some("gate") => gate::run(&table),
        Some("codegen") => [generate::run, streams::run, builds::run].iter().for_each(|run| run(&table)),
        Some("commands") => commands::run(&table),
        Some("compile") => compile::run(&table),
        _ => {
            eprintln!("usage: tests/bench codec|json|gate|codegen|commands|compile|runtime|stores [CASE] [--json]");
            std::process::exit(2);
        }
    }
}
