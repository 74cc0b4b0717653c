//! What a long command shows while it works.

use std::process::Command;

use super::{Site, postings};

/// What a terminal shows as standard error, while standard output goes elsewhere.
fn on_a_terminal(site: &Site, line: &str) -> String {
    let (command, mut terminal) = (site.command(line), Command::new("python3"));
    terminal.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", "sh", "-c", r#""$@" >/dev/null"#, "sh"]);
    terminal.arg(command.get_program()).args(command.get_args());
    terminal.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = terminal.env("TERM", "xterm").env_remove("NO_COLOR").current_dir(&site.folder).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Python"]
async fn progress_is_shown_on_a_terminal_and_nowhere_else() {
    let site = Site::new();
    let stage = site.stage().await;
    // The mock has made it with the main topic.
    if !site.cluster.is_mock() {
        site.cluster.create("accounts.DLQ", 1).await;
    }
    std::fs::write(site.folder.path().join("lines"), postings(20, 0..1)).unwrap();
    let shows = |line: &str, texts: &[&str]| {
        let (shown, piped) = (on_a_terminal(&site, line), site.run(line).says(0, "").stderr);
        assert!(texts.iter().all(|text| shown.contains(text) && !piped.contains(text)), "{line}: {shown:?} {piped:?}");
    };
    shows("publish ~accounts lines --type Posted", &["lines checked", "/20 sent"]);
    shows("tail ~accounts", &["/40 read"]);
    shows("capacity ~accounts --rate 10 --measure", &["/40 measured"]);
    shows("lag ~accounts --group ~billing --interval 300ms", &["measuring"]);

    stage.bus.transport().send("accounts.DLQ", &eventsmith::Message::default()).await.unwrap();
    shows("dlq list ~accounts", &["/1 read"]);
}
