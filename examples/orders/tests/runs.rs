//! The example runs as the README says, with no server and on Kafka.

use std::process::Command;

#[test]
fn it_handles_its_orders_on_either_bus() {
    let mock = rdkafka::mocking::MockCluster::new(1).unwrap();
    let brokers = std::env::var("EVENTSMITH_TEST_KAFKA").unwrap_or_else(|_| mock.bootstrap_servers());
    for url in [None, Some(format!("kafka://{}", brokers.trim_start_matches("kafka://")))] {
        let output = Command::new(env!("CARGO_BIN_EXE_orders")).args(url).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        let (_, after_billing) = text.split_once("billed    order-2: 49.00 CHF").unwrap();
        assert!(after_billing.contains("refunded  order-2: OUT_OF_STOCK"), "{text}");
    }
}
