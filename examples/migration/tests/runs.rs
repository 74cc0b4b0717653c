//! The example itself asserts that each consumer handles each event once.

#[test]
fn old_and_new_consumers_each_get_their_own_version() {
    let mock = rdkafka::mocking::MockCluster::new(1).unwrap();
    let kafka =
        std::env::var("EVENTSMITH_TEST_KAFKA").unwrap_or_else(|_| mock.bootstrap_servers()).replace("kafka://", "");
    for bus in ["memory://".to_owned(), format!("kafka://{kafka}")] {
        let run = std::process::Command::new(env!("CARGO_BIN_EXE_migration")).arg(bus).output().unwrap();
        let story = String::from_utf8_lossy(&run.stdout);
        assert!(run.status.success() && story.ends_with("  old: 990 cents\n  new: 9.90 EUR\n"), "{run:?}");
    }
}
