"""Writes each target's first inputs, from the tests' schemas, under the folder that is the argument."""

import json
import pathlib
import sys

tests = pathlib.Path(__file__).parent.parent
schemas = tests / "suite/schemas"
ZEROS = [bytes(length) for length in range(0, 120, 3)]


def write(target, inputs):
    folder = pathlib.Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(content)


def schema_files():
    for path in sorted([*schemas.rglob("*.*"), *tests.glob("cases/*/*.*"), *tests.glob("../schemas/*.*")]):
        name = path.name if path.stem == "eventsmith" else f"a{path.suffix}"
        if path.is_file():
            yield name.encode() + b"\n" + path.read_bytes()


def messages():
    closed = {"type": "record", "name": "bank.Closed", "fields": [{"name": "account", "type": "string"}]}
    avro = b"ce_type=bank.Closed\nce_dataversion=1\neventsmith-schema=" + json.dumps(closed).encode()
    facts = "format=1 id=a group=g topic=t partition=1 offset=2 attempts=3 time=2027-01-01T00:00:00Z error=e personal=true"
    letter = "".join(f"\neventsmith-dlq-{fact}" for fact in facts.split()).encode()
    yield avro + letter + b"\0\xc3\x01????????\x02a"
    yield avro + b"\neventsmith-v2=\xc3\x01abcdefgh\neventsmith-v2-schema={}\0\xc3\x01????????\x02a"
    for name in [b"Closed", b"Charged", b"Opened", b"Registered"]:
        headers = b"ce_type=bank." + name + b"\nce_dataversion=2\neventsmith-readable-from=1\ncontent-type=application/json"
        yield headers + b'\0{"account": "a", "id": "p", "cents": 1, "amount": "1.50", "email": "$pii$erased"}'
    for frame in [bytes(5), b"\x01" + bytes(16), b"\x03\x05" + bytes(16)]:
        yield b"__value_schema_id=null\0" + frame + b"\x02a"
    yield b"\0es1:7:122E3"


def decoders():
    yield from (digit + zeros for digit in [b"0", b"1", b"2", b"3"] for zeros in ZEROS)
    yield b"4" + (schemas / "json/example.json").read_bytes()
    yield b'5{"left": {"right": {"left": null}}}'


def writers():
    for path in sorted(schemas.glob("types/*.avsc")):
        yield from (b" ".join(path.read_bytes().split()) + b"\0" + zeros for zeros in ZEROS)


def envelopes():
    schema = b'{"type": "record", "name": "A", "fields": [{"name": "a", "type": ["long", "string"]}]}'
    yield [b"key", b"\xc3\x01????????\x02\x02a", b"ce_id", b"1", b"ce_source", b"s", b"eventsmith-schema", schema]
    yield [b"\xfe", b'{"a": [1e3, 18446744073709551615]}', b"content-type", b"application/json", b"Nats-Msg-Id", b"\xfe"]
    yield [b"", b"", b"a", b"1", b"eventsmith-nats-headers", b"YQ==:-,0", b"eventsmith-nats-key-base64", b"YQ=="]
    yield [b"", bytes(16), b"eventsmith-nats-envelope", b"1", b"eventsmith-nats-tombstone", b"true"]
    yield [b"", b"YQ==", b"eventsmith-body", b"base64", b"eventsmith-headers", b"AAAAAWEAAAABYf////8="]
    yield [b"", b'{"TopicArn": "a", "Message": "-", "MessageAttributes": {"eventsmith-body": {"Value": "absent"}}}']
    yield [b"", b'{"id": "", "source": "", "detail-type": "", "time": "", "detail": {"eventsmith": {"headers": "/////w=="}}}']


def properties():
    yield b"# note\r\nacks : all\nsasl.password=p\\u00e4 \\\n  ss\nssl.endpoint.identification.algorithm=\n"
    yield b"sasl.jaas.config=a.ScramLoginModule required username='me' password=\"a\" extension_b=c;\n"
    yield b"ssl.truststore.certificates=-----BEGIN A----- YQ== -----END A-----\nssl.keystore.location=a.pem\n"


write("schemas", schema_files())
write("messages", messages())
write("decoders", decoders())
write("resolution", writers())
write("envelopes", map(b"\xff".join, envelopes()))
write("properties", properties())
