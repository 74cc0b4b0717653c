//! Checks one type's codecs against others' bytes, both ways.

use std::fmt::Debug;

use eventsmith::interop::ApacheAvro;
use eventsmith::{Avro, BigDecimal, Resolver};
use eventsmith_schema::json::Json;
use eventsmith_schema::plain;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Fastavro;

/// Reads seeded random values that fastavro wrote, and writes the same values to the same bytes,
/// by every route. Gives the values.
pub fn assert_agrees_with_fastavro<T: Avro + Serialize + DeserializeOwned + PartialEq + Debug>(
    fastavro: &mut Fastavro,
    count: usize,
) -> Vec<T> {
    let (resolver, mut reused, mut values) = (Resolver::<T>::new(T::schema()), None::<T>, Vec::new());
    for (datum, expected) in fastavro.random_values(&T::schema_json(), T::fingerprint(), count) {
        let context = format!("{} from {}", std::any::type_name::<T>(), hex::encode(&datum));
        let value = T::decode(&datum).unwrap_or_else(|error| panic!("{context}: {error}"));
        let found = serde_json::to_value(&value).unwrap();
        assert!(same(&found, &expected), "{context}\n   found {found}\nexpected {expected}");
        assert_eq!(serde_json::from_value::<T>(expected).unwrap().to_bytes().unwrap(), datum, "{context}");

        let reused = reused.get_or_insert_with(|| resolver.decode(&datum).unwrap());
        reused.decode_into(&datum).unwrap();
        assert_eq!(*reused, value, "{context}");

        let text = plain::to_json(T::schema(), &datum).unwrap();
        let json = Json::parse(&text, Default::default(), &mut Default::default()).unwrap();
        assert_eq!(
            plain::encode(T::schema(), &json).unwrap_or_else(|error| panic!("{text}: {error}")),
            datum,
            "{text}"
        );
        values.push(value);
    }
    assert_eq!(values.len(), count);
    values
}

/// Has apache-avro read our bytes for `value`, and reads what it writes back.
pub fn assert_agrees_with_apache_avro<T: Avro + PartialEq + Debug>(value: &T) {
    let theirs = value.to_value().unwrap_or_else(|error| panic!("apache-avro cannot read {value:?}: {error}"));
    assert_eq!(&T::from_value(&theirs).unwrap_or_else(|error| panic!("cannot read back {theirs:?}: {error}")), value);
}

/// Equal, though a large decimal may be written with an exponent.
fn same(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len() && found.iter().zip(expected).all(|(found, expected)| same(found, expected))
        }
        (Value::Object(found), Value::Object(expected)) => {
            found.keys().eq(expected.keys()) && found.iter().all(|(key, found)| same(found, &expected[key]))
        }
        (Value::String(found), Value::String(expected)) if found != expected => {
            found.parse::<BigDecimal>().is_ok_and(|number| Ok(number) == expected.parse())
        }
        _ => found == expected,
    }
}
