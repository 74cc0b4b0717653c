//! The `apache-avro` feature.

use apache_avro::types::Value;
use eventsmith::interop::{ApacheAvro, Codec, ContainerReader, ContainerWriter};

use crate::generated::events::bank::{Charged, Opened};

fn events() -> Vec<Opened> {
    (0..20_000).map(|sequence| Opened::new(format!("a-{sequence}")).with_sequence(sequence)).collect()
}

#[test]
fn values_convert_both_ways() {
    let value = Value::Record(vec![("account".into(), "a".into()), ("cents".into(), Value::Long(5))]);
    assert_eq!(Charged::new("a", 5).to_value().unwrap(), value);
    assert_eq!(Charged::from_value(&value).unwrap(), Charged::new("a", 5));
    assert!(Opened::from_value(&value).is_err());
}

#[test]
fn apache_avro_reads_our_container_files() {
    for codec in [Codec::Null, Codec::Deflate(Default::default()), Codec::Snappy, Codec::Zstandard(Default::default())]
    {
        let mut file = Vec::new();
        let mut writer = ContainerWriter::new(&mut file, codec).unwrap();
        events().iter().for_each(|event| writer.append(event).unwrap());
        writer.finish().unwrap();
        let theirs: Vec<Opened> = apache_avro::Reader::new(file.as_slice())
            .unwrap()
            .map(|value| apache_avro::from_value(&value.unwrap()).unwrap())
            .collect();
        assert!(theirs == events());
    }
}

#[test]
fn we_read_its_files_of_an_older_schema_and_notice_a_cut() {
    let schema = apache_avro::Schema::parse_str(<Opened as eventsmith::Event>::REVISIONS[0]).unwrap();
    let mut writer = apache_avro::Writer::with_codec(&schema, Vec::new(), Codec::Snappy).unwrap();
    for event in events() {
        writer
            .append_value(Value::Record(vec![
                ("account".into(), event.account.into()),
                ("sequence".into(), event.sequence.into()),
            ]))
            .unwrap();
    }
    let file = writer.into_inner().unwrap();
    let read = |bytes: &[u8]| ContainerReader::<Opened, _>::new(bytes)?.collect::<Result<Vec<_>, _>>();
    assert!(read(&file).unwrap() == events());
    assert!(read(&file[..file.len() - 1]).unwrap_err().to_string().contains("cut short"));
}
