"""Answers the Rust tests' questions with fastavro: one JSON request a line, and one answer."""

import datetime as dt
import decimal
import io
import json
import math
import random
import struct
import sys
import uuid

import fastavro

decimal.getcontext().prec = 200
EPOCH = dt.datetime(1970, 1, 1)
NAMED = ("record", "enum", "fixed")
MOST_DIGITS = 4096
PER_SECOND = {"millis": 10**3, "micros": 10**6, "nanos": 10**9}


def write(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def fraction(nanos):
    """The digits after the second, as chrono writes them."""
    digits = f"{nanos:09}"
    while digits.endswith("000"):
        digits = digits[:-3]
    return "." + digits if digits else ""


class Maker:
    """Makes a random value twice: as fastavro takes it, and as serde writes the Rust type."""

    def __init__(self, named, seed):
        self.named = named
        self.random = random.Random(seed)
        self.values_left = 0

    def whole(self, schema):
        self.values_left = 1500
        return self.value(schema, 0)

    def integer(self, bits):
        return self.random.choice([0, -1, 2**bits - 1, -(2**bits)] + [self.signed(self.random.randint(1, bits))] * 6)

    def signed(self, bits):
        return self.random.randrange(-(2**bits), 2**bits)

    def text(self):
        letters = self.random.choice(["abc-123", 'aé€😀"\\\n\0'])
        return "".join(self.random.choices(letters, k=self.random.choice([0, 1, 5, 12, 20, 40, 70])))

    def value(self, schema, depth):
        # A wide, recursive schema must come to an end as a deep one does.
        self.values_left -= 1
        depth = depth if self.values_left > 0 else 99
        if isinstance(schema, list):
            return self.union(schema, depth)
        if isinstance(schema, str):
            schema = self.named.get(schema, {"type": schema})
        kind = schema["type"]
        made = self.logical(schema)
        if made:
            return made
        size = 0 if depth > 6 else self.random.choice([0, 1, 2, 3] + [70] * (depth < 2))
        if kind == "record":
            fields = {field["name"]: self.value(field["type"], depth + 1) for field in schema["fields"]}
            return tuple({name: pair[side] for name, pair in fields.items()} for side in (0, 1))
        if kind == "array":
            items = [self.value(schema["items"], depth + 1 + size // 20) for _ in range(size)]
            return tuple([pair[side] for pair in items] for side in (0, 1))
        if kind == "map":
            # In the order that we write, so that the bytes can be compared.
            keys = sorted({self.random.choice(["a", "b", self.text()]) for _ in range(min(size, 4))}, key=str.encode)
            entries = {key: self.value(schema["values"], depth + 1) for key in keys}
            return tuple({key: pair[side] for key, pair in entries.items()} for side in (0, 1))
        if kind in ("bytes", "fixed"):
            data = self.random.randbytes(schema["size"]) if kind == "fixed" else self.text().encode()
            return data, list(data)
        scalar = {
            "null": lambda: None,
            "boolean": lambda: self.random.random() < 0.5,
            "int": lambda: self.integer(31),
            "long": lambda: self.integer(63),
            "float": lambda: self.signed(20) / 8,
            "double": lambda: self.signed(36) / 8,
            "string": self.text,
            "enum": lambda: self.random.choice(schema["symbols"]),
        }[kind]()
        return scalar, scalar

    def union(self, branches, depth):
        def name(branch):
            return branch if isinstance(branch, str) else branch["name"] if branch["type"] in NAMED else branch["type"]

        shallow = [branch for branch in branches if name(branch) not in self.named]
        branch = self.random.choice(shallow if depth > 6 and shallow else branches)
        value, shown = self.value(branch, depth + 1)
        is_enum = sum(name(other) != "null" for other in branches) > 1 and name(branch) != "null"
        return (name(branch), value), {name(branch): shown} if is_enum else shown

    def logical(self, schema):
        logical = schema.get("logicalType", "")
        family, _, unit = logical.rpartition("-")
        if logical == "uuid":
            made = uuid.UUID(int=self.random.getrandbits(128))
            return made.bytes if schema["type"] == "fixed" else made, str(made)
        if logical == "date":
            day = EPOCH.date() + dt.timedelta(days=self.signed(18))
            return day, day.isoformat()
        if logical == "duration":
            parts = [self.random.getrandbits(32) for _ in range(3)]
            return struct.pack("<III", *parts), dict(zip(["months", "days", "millis"], parts))
        if logical in ("decimal", "big-decimal") and schema.get("precision", 0) <= MOST_DIGITS:
            return self.decimal(schema)
        if family in ("time", "timestamp", "local-timestamp"):
            seconds = self.random.randrange(86400) if family == "time" else self.signed(32)
            ticks = self.random.choice([0, self.random.randrange(PER_SECOND[unit])])
            moment = EPOCH + dt.timedelta(seconds=seconds)
            shown = moment.isoformat() + fraction(ticks * 10**9 // PER_SECOND[unit])
            shown = {"time": shown[11:], "timestamp": shown + "Z", "local-timestamp": shown}[family]
            return seconds * PER_SECOND[unit] + ticks, shown
        return None

    def decimal(self, schema):
        scale = schema.get("scale", 0) if "precision" in schema else self.random.randrange(12)
        bound = 10 ** self.random.randint(1, schema.get("precision", 40))
        # fastavro spends a byte more than the JVM and we do on a negative power of two.
        unscaled = self.random.randrange(1 - bound, bound) | 1
        number = decimal.Decimal(unscaled).scaleb(-scale)
        if "precision" in schema:
            return number, f"{number:f}"
        digits = unscaled.to_bytes(unscaled.bit_length() // 8 + 1, "big", signed=True)
        return write("bytes", digits) + write("int", scale), f"{number:f}"


def generate(schema, seed, count):
    named = {}
    parsed = fastavro.parse_schema(json.loads(schema), named, _ignore_default_error=True)
    maker = Maker(named, seed)
    return [(write(parsed, value).hex(), shown) for value, shown in (maker.whole(parsed) for _ in range(count))]


def alike(theirs, ours):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs.keys() == ours.keys() and all(alike(theirs[key], ours[key]) for key in theirs)
    if isinstance(theirs, list) and isinstance(ours, list):
        return len(theirs) == len(ours) and all(map(alike, theirs, ours))
    # fastavro promotes an integer to a Python float, and does not round it to 32 bits.
    if isinstance(theirs, (int, float)) and isinstance(ours, float):
        return math.isclose(theirs, ours, rel_tol=1e-7)
    return theirs == ours


def resolve(writer, reader, written, ours):
    writer, reader = json.loads(writer), json.loads(reader)
    try:
        theirs = fastavro.schemaless_reader(io.BytesIO(bytes.fromhex(written)), writer, reader)
    except fastavro.read.SchemaResolutionError as error:
        return f"fastavro cannot resolve it: {error}"
    if ours is None:
        return None
    ours = fastavro.schemaless_reader(io.BytesIO(bytes.fromhex(ours)), reader)
    return None if alike(theirs, ours) else f"fastavro reads {theirs!r}, and we read {ours!r}"


for line in sys.stdin:
    request = json.loads(line)
    print(json.dumps({"generate": generate, "resolve": resolve}[request.pop("op")](**request)), flush=True)
