//! eventsmith beside its peers. Start it with `tests/bench SUITE [--json]`.

mod codec;
mod compile;
mod events;
mod evolved;
mod gate;
mod peers;
mod timing;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let table = timing::Table {
        json: arguments.iter().any(|argument| argument == "--json"),
        filter: arguments.iter().skip(1).find(|argument| *argument != "--json").cloned(),
    };
    match arguments.first().map(String::as_str) {
        Some("codec") => codec::run(&table),
        Some("gate") => gate::run(&table),
        Some("compile") => compile::run(&table),
        _ => {
            eprintln!("usage: tests/bench codec|gate|compile [CASE] [--json]");
            std::process::exit(2);
        }
    }
}
