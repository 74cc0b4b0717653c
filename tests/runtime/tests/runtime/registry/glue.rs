//! AWS Glue Schema Registry: on moto, and on scripted answers for what moto lacks.

use std::collections::VecDeque;
use std::io::{Read, Write};

use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_types::service_config::{LoadServiceConfig, ServiceConfigKey};
use eventsmith::registries::{AnySchema, Definition, Glue, RegistryError, Standing, Subject, SubjectStrategy};
use eventsmith::{Avro, Schema, Uuid};
use eventsmith_runtime_tests::events::{AccountsEvent, AccountsProducer, Closed, Posted, posted};
use eventsmith_runtime_tests::http::{self, Request};
use serde_json::{Value, json};

use super::*;

/// Nothing is loaded from the machine, so no address but `endpoint` is ever asked.
fn glue_at(endpoint: &str) -> Glue {
    Glue::new(&config_at(endpoint), "default-registry")
}

fn config_at(endpoint: &str) -> SdkConfig {
    let credentials = Credentials::new("testing", "hunter2", Some("session-token".into()), None, "tests");
    let config = SdkConfig::builder().region(Region::new("us-east-1")).endpoint_url(endpoint);
    config.credentials_provider(SharedCredentialsProvider::new(credentials)).build()
}

fn moto() -> Glue {
    glue_at(&std::env::var("EVENTSMITH_TEST_AWS").expect("this test needs moto; run it through tests/run"))
}

/// A Glue that gives these answers in turn, and the requests that it has had.
fn scripted(answers: impl IntoIterator<Item = (u32, Value)>) -> (Glue, Arc<Mutex<Vec<Request>>>) {
    let (answers, requests) = (Mutex::new(VecDeque::from_iter(answers)), Arc::new(Mutex::new(Vec::new())));
    let noted = Arc::clone(&requests);
    let url = http::serve(None, move |request| {
        noted.lock().unwrap().push(request.clone());
        answers.lock().unwrap().pop_front().map_or((503, String::new()), |(status, body)| (status, body.to_string()))
    });
    (glue_at(&url), requests)
}

fn framed(id: &[u8], compression: u8, body: &[u8]) -> Message {
    bare([&[3, compression], id, body].concat())
}

fn deflated(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The subject of a record with these fields.
fn subject(registry: &Registry, topic: &str, fields: Value) -> Subject {
    let schema = Schema::parse(&json!({ "type": "record", "name": "Tick", "fields": fields }).to_string()).unwrap();
    registry.subjects_of(topic, &[Definition::new(AnySchema::Avro(schema), "Tick", 1)]).unwrap().remove(0)
}

#[tokio::test]
#[ignore = "needs moto; run it through tests/run"]
async fn events_travel_in_glues_framing_with_and_without_compression() {
    let (bus, open) = (TestBus::new(), || moto().open().unwrap());
    let error = refusal::<AccountsEvent>(open().subject_strategy(SubjectStrategy::Record)).await;
    assert!(error.contains("Glue registry `default-registry`") && error.contains("registry push"), "{error}");
    let plain = AccountsProducer::new(&with(&bus, open().register_schemas())).await.unwrap();
    let compressing = AccountsProducer::new(&with(&bus, moto().compress().open().unwrap())).await.unwrap();
    let event = Posted { memo: "again and ".repeat(100), ..posted(1, 2) };
    plain.publish(&event).await.unwrap();
    compressing.publish(&event).await.unwrap();

    let payloads = Vec::from_iter(bus.messages("accounts").into_iter().map(|message| message.payload.unwrap()));
    let (id, datum, mut inflated) = (&payloads[0][2..18], event.to_bytes().unwrap(), Vec::new());
    flate2::read::ZlibDecoder::new(&payloads[1][18..]).read_to_end(&mut inflated).unwrap();
    assert_eq!(Some(&payloads[0]), framed(id, 0, &datum).payload.as_ref());
    assert_eq!((&payloads[1][..2], &payloads[1][2..18], &inflated), (&[3, 5][..], id, &datum));

    let others = [
        framed(id, 5, &deflated(&datum)),
        framed(id, 5, &deflated(&vec![0; (16 << 20) + 1])),
        framed(id, 5, &deflated(&datum)[..10]),
        framed(Uuid::now_v7().as_bytes(), 0, &datum),
        foreign(1, &datum),
    ];
    bus.transport().send_batch("accounts", &others).await;
    let (events, errors) = consume::<AccountsEvent>(&bus, open()).await;
    assert_eq!(events, shown([(); 3].map(|()| AccountsEvent::Posted(event.clone()))));
    assert_each_says(
        &errors,
        &["limit of 16 MiB", "not a whole zlib", "EntityNotFoundException", "one of Confluent's"],
    );
}

#[tokio::test]
#[ignore = "needs moto; run it through tests/run"]
async fn a_topics_own_subject_holds_a_union_and_json_is_in_draft_7() {
    let bus = TestBus::new();
    let open = || moto().compress().open().unwrap().subject_strategy(SubjectStrategy::Topic);
    let (registering, closed) = (with(&bus, open().register_schemas()), Closed { account: "a".into() });
    AccountsProducer::new(&registering).await.unwrap().publish(&closed).await.unwrap();
    let denied = RefundDenied { account: "a".into() };
    RefundsProducer::new(&registering).await.unwrap().publish(&denied).await.unwrap();

    assert_eq!(consume::<AccountsEvent>(&bus, open()).await, (shown([AccountsEvent::Closed(closed)]), vec![]));
    assert_eq!(consume::<RefundsEvent>(&bus, open()).await, (shown([RefundsEvent::RefundDenied(denied)]), vec![]));
    let (_, schema) = open().latest("refunds").await.unwrap();
    assert!(schema.text().contains("draft-07") && schema.text().contains("bank.RefundDenied"), "{schema:?}");
}

/// moto takes any schema, and Glue itself has no call for this.
#[tokio::test]
#[ignore = "needs moto; run it through tests/run"]
async fn a_dry_run_applies_the_subjects_level() {
    let (registry, topic) = (moto().open().unwrap(), format!("ticks-{}", fastrand::u64(..)));
    let first = subject(&registry, &topic, json!([]));
    assert_eq!(registry.standing(&first).await.unwrap(), Standing::Missing);
    let id = registry.register(&first).await.unwrap();
    assert_eq!(registry.standing(&first).await.unwrap(), Standing::Registered(id));

    let breaking = subject(&registry, &topic, json!([{ "name": "at", "type": "long" }]));
    let Standing::Refused(reasons) = registry.standing(&breaking).await.unwrap() else { panic!("it should break") };
    assert_each_says(&reasons, &["BACKWARD, reading version 1: `at` was not written"]);
    let additive = subject(&registry, &topic, json!([{ "name": "at", "type": "long", "default": 0 }]));
    assert_eq!(registry.standing(&additive).await.unwrap(), Standing::Missing);
    assert_ne!(registry.register(&additive).await.unwrap(), id);
    assert_eq!(registry.latest(additive.name()).await.unwrap().0, 2);
}

#[tokio::test]
async fn a_dry_run_goes_back_only_to_the_checkpoint() {
    let summary = json!({ "LatestSchemaVersion": 3, "SchemaCheckpoint": 2, "Compatibility": "BACKWARD_ALL" });
    let version = json!({ "SchemaVersionId": Uuid::max(), "Status": "AVAILABLE", "DataFormat": "AVRO", "SchemaDefinition": "\"int\"" });
    let url = http::serve(None, move |request| match request.headers["x-amz-target"].as_str() {
        "AWSGlue.GetSchema" => (200, summary.to_string()),
        "AWSGlue.GetSchemaVersion" => (200, version.to_string()),
        _ => (400, json!({ "__type": "EntityNotFoundException" }).to_string()),
    });
    let registry = glue_at(&url).open().unwrap();
    let standing = registry.standing(&subject(&registry, "ticks", json!([]))).await.unwrap();
    let Standing::Refused(reasons) = standing else { panic!("it should break") };
    assert_each_says(&reasons, &["reading version 3", "reading version 2"]);
}

#[tokio::test]
async fn an_endpoint_for_glue_alone_overrides_that_for_all_services() {
    #[derive(Debug)]
    struct ForGlue(String);
    impl LoadServiceConfig for ForGlue {
        fn load_config(&self, key: ServiceConfigKey<'_>) -> Option<String> {
            ((key.service_id(), key.env()) == ("Glue", "AWS_ENDPOINT_URL")).then(|| self.0.clone())
        }
    }
    let own = http::serve(None, |_| (200, json!({ "Schemas": [{ "SchemaName": "a" }] }).to_string()));
    let config = config_at(&http::hanging_up()).into_builder().service_config(ForGlue(own)).build();
    assert_eq!(Glue::new(&config, "shop").open().unwrap().subjects().await.unwrap(), ["a"]);
}

#[tokio::test]
async fn a_pending_version_is_waited_for_and_pages_are_followed() {
    let version = |status: &str| {
        (200, json!({ "SchemaVersionId": Uuid::max(), "Status": status, "DataFormat": "AVRO", "SchemaDefinition": "" }))
    };
    let page = |name: &str, token: Value| (200, json!({ "Schemas": [{ "SchemaName": name }], "NextToken": token }));
    let answers = ["PENDING", "AVAILABLE", "PENDING", "FAILURE"].map(version);
    let (glue, requests) = scripted(answers.into_iter().chain([page("b", "more".into()), page("a", Value::Null)]));
    let registry = glue.open().unwrap();
    let subject = subject(&registry, "ticks", json!([]));
    assert_eq!(registry.register(&subject).await.unwrap().to_string(), Uuid::max().to_string());
    assert!(matches!(registry.register(&subject).await, Err(RegistryError::Rejected(_))));
    assert_eq!(registry.subjects().await.unwrap(), ["a", "b"]);
    assert!(requests.lock().unwrap()[5].body.contains(r#""NextToken":"more""#));
}

#[tokio::test]
async fn throttling_and_denials_are_no_verdict_on_an_id_and_the_disk_covers_an_outage() {
    let refused = |kind: &str| (400, json!({ "__type": kind, "message": "x-amz-security-token:session-token" }));
    let found = json!({ "SchemaVersionId": Uuid::max(), "Status": "AVAILABLE", "DataFormat": "AVRO", "SchemaDefinition": "\"int\"" });
    let (glue, _) = scripted([refused("ThrottlingException"), refused("com.amazon#InvalidSignatureException:urn:a#b")]);
    let (settings, registry, message) = (format!("{glue:?}"), glue.open().unwrap(), framed(&[255; 16], 0, b""));
    let error = async || *registry.body(&message).await.unwrap_err().downcast::<RegistryError>().unwrap();
    assert!(matches!(error().await, RegistryError::Unavailable(_)));
    assert!(matches!(error().await, RegistryError::Denied(cause) if !cause.contains("session-token")));
    assert!(!format!("{settings} {registry:?}").contains("hunter2"));

    let (folder, calls) = (tempfile::tempdir().unwrap(), Mutex::new(0..));
    let url = http::serve(None, move |_| {
        (if calls.lock().unwrap().next() == Some(0) { 200 } else { 500 }, found.to_string())
    });
    for _ in 0..2 {
        glue_at(&url).open().unwrap().cache_in(folder.path()).unwrap().body(&message).await.unwrap();
    }
    assert!(glue_at(&url).open().unwrap().body(&message).await.is_err());
}

/// moto checks no signature.
#[tokio::test]
#[ignore = "needs Python; run it through tests/run"]
async fn a_request_is_signed_as_botocore_signs_it() {
    let (glue, requests) = scripted([]);
    glue.open().unwrap().subjects().await.unwrap_err();
    let Request { headers, body, .. } = requests.lock().unwrap().remove(0);
    let signature = interop::python("signature", json!({ "headers": headers, "body": body, "secret": "hunter2" }));
    let authorization = &headers["authorization"];
    assert!(authorization.ends_with(&format!("Signature={}", signature.as_str().unwrap())), "{authorization}");
    assert!(authorization.contains("/us-east-1/glue/aws4_request") && authorization.contains("x-amz-security-token"));
}
