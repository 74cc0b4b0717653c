//! Container files and a single-object message that other implementations wrote.

use std::fs::File;

use eventsmith::interop::{Blocks, ContainerReader};
use eventsmith::{Avro, Event, Incoming, Message};
use eventsmith_schema::binary::Reader;
use eventsmith_schema::plain;

use crate::corpus;

#[derive(Avro, Debug, PartialEq, serde::Deserialize)]
#[event(namespace = "test")]
struct Weather {
    station: String,
    time: i64,
    temp: i32,
}

#[test]
fn container_files_of_every_codec_are_read() {
    let lines = std::fs::read_to_string(corpus("avro-spec/data/weather.json")).unwrap();
    let mut expected: Vec<Weather> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    expected.sort_by_key(|weather| weather.time);
    for variant in ["", "-deflate", "-snappy", "-zstd", "-sorted"] {
        let file = File::open(corpus(&format!("avro-spec/data/weather{variant}.avro"))).unwrap();
        let mut read: Vec<Weather> = ContainerReader::new(file).unwrap().map(Result::unwrap).collect();
        read.sort_by_key(|weather| weather.time);
        assert_eq!(read, expected, "{variant}");
    }
}

#[test]
fn container_files_are_read_without_a_rust_type() {
    for name in ["simple", "withUnion"] {
        let folder = corpus("avro-spec/data/schemas").join(name);
        let mut blocks = Blocks::new(File::open(folder.join("data.avro")).unwrap()).unwrap();
        assert_eq!(
            blocks.schema().fingerprint(),
            crate::read(&folder.join("schema.json"), Vec::new()).main_schema().fingerprint()
        );
        let (count, block) = blocks.next_block().unwrap().unwrap();
        let mut reader = Reader::new(&block);
        (0..count).for_each(|_| plain::decode(blocks.schema(), &mut reader, &mut Vec::new()).unwrap());
        assert_eq!((count > 0, reader.rest().len()), (true, 0));
    }
}

#[derive(Event, Debug, PartialEq)]
#[event(topic = "interop", namespace = "org.apache.avro")]
struct TestMessage {
    #[event(key)]
    id: i64,
    name: String,
    tags: Vec<String>,
}

#[test]
fn the_single_object_message_is_told_by_its_fingerprint() {
    let payload = std::fs::read(corpus("avro-spec/data/messageV1/test_message.bin")).unwrap();
    let message = Message { payload: Some(payload.into()), ..Message::default() };
    let expected = TestMessage { id: 42, name: "Bill".into(), tags: vec!["dog_lover".into(), "cat_hater".into()] };
    assert_eq!(Incoming::new(&message).read().unwrap(), Some(expected));
}
