//! Avro's object container files. apache-avro compresses the blocks; the values in them go through
//! the generated codecs, with no `Value` between.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write};
use std::marker::PhantomData;

use apache_avro::Codec;
use eventsmith_schema::limits::{EMPTY_ITEMS, SCHEMA_BYTES};
use eventsmith_schema::resolve::Plan;

use super::InteropError;
use crate::wire::{self, Reader, Source, Writer};
use crate::{Avro, DecodeError, Schema};

/// The first bytes of a container file.
pub const CONTAINER_MAGIC: [u8; 4] = *b"Obj\x01";

/// The most that one block may take in a file.
const LARGEST_BLOCK: usize = 512 << 20;

/// The size at which a block is written out.
const USUAL_BLOCK: usize = 64 << 10;

type Result<T> = std::result::Result<T, InteropError>;

fn malformed(cause: impl ToString) -> InteropError {
    InteropError::Container(cause.to_string())
}

/// The blocks of a container file, for tools that have no Rust type for its values.
#[derive(Debug)]
pub struct Blocks<R> {
    input: Input<R>,
    schema: Schema,
    codec: Codec,
    marker: Vec<u8>,
}

#[derive(Debug)]
struct Input<R>(BufReader<R>);

impl<R: Read> Input<R> {
    /// Memory is taken as the bytes arrive, not on the word of `length`.
    fn take(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.by_ref().take(length as u64).read_to_end(&mut bytes)?;
        if bytes.len() == length { Ok(bytes) } else { Err(malformed("it is cut short")) }
    }

    fn long(&mut self) -> Result<i64> {
        let mut bytes = self.take(1)?;
        while bytes.len() < 10 && bytes.last() >= Some(&0x80) {
            bytes.extend(self.take(1)?);
        }
        Reader::new(&bytes).long().map_err(malformed)
    }

    fn bytes(&mut self, limit: usize) -> Result<Vec<u8>> {
        let length = usize::try_from(self.long()?).ok().filter(|&length| length <= limit);
        self.take(length.ok_or_else(|| malformed(format!("a length is negative, or over the limit of {limit} bytes")))?)
    }
}

impl<R: Read> Blocks<R> {
    /// Reads the header.
    pub fn new(input: R) -> Result<Self> {
        let mut input = Input(BufReader::new(input));
        if input.take(CONTAINER_MAGIC.len())? != CONTAINER_MAGIC {
            return Err(malformed("it does not start with `Obj`"));
        }
        let (mut schema, mut codec) = (None, Codec::Null);
        while let Some(count) = Some(input.long()?).filter(|&count| count != 0) {
            if count < 0 {
                input.long()?;
            }
            for _ in 0..count.unsigned_abs() {
                let (key, value) = (input.bytes(SCHEMA_BYTES)?, input.bytes(SCHEMA_BYTES)?);
                let text = || std::str::from_utf8(&value).map_err(malformed);
                match key.as_slice() {
                    b"avro.schema" => schema = Some(Schema::parse_writer(text()?).map_err(malformed)?),
                    b"avro.codec" => {
                        codec = text()?
                            .parse()
                            .map_err(|_| malformed(format!("this build lacks the codec `{}`", value.escape_ascii())))?
                    }
                    _ => {}
                }
            }
        }
        Ok(Self { schema: schema.ok_or_else(|| malformed("it has no schema"))?, codec, marker: input.take(16)?, input })
    }

    /// The schema that the values were written with.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// How many values the next block holds, and their bytes.
    pub fn next_block(&mut self) -> Result<Option<(usize, Vec<u8>)>> {
        if std::io::BufRead::fill_buf(&mut self.input.0)?.is_empty() {
            return Ok(None);
        }
        let (count, mut block) = (self.input.long()?, self.input.bytes(LARGEST_BLOCK)?);
        if self.input.take(16)? != self.marker {
            return Err(malformed("a block does not end with the file's marker"));
        }
        self.codec.decompress(&mut block)?;
        let count = usize::try_from(count).ok().filter(|&count| count <= block.len() + EMPTY_ITEMS);
        Ok(Some((count.ok_or_else(|| malformed("a block claims more values than it can hold"))?, block)))
    }
}

/// Reads a container file as values of `T`, whichever compatible schema wrote it. It ends after
/// the first error.
#[derive(Debug)]
pub struct ContainerReader<T, R> {
    blocks: Option<Blocks<R>>,
    plan: Plan,
    block: Vec<u8>,
    unread: usize,
    values_left: usize,
    target: PhantomData<fn() -> T>,
}

impl<T: Avro, R: Read> ContainerReader<T, R> {
    /// Reads the header.
    pub fn new(input: R) -> Result<Self> {
        let blocks = Blocks::new(input)?;
        let plan = Plan::new(blocks.schema(), T::schema());
        Ok(Self { blocks: Some(blocks), plan, block: Vec::new(), unread: 0, values_left: 0, target: PhantomData })
    }

    fn read(&mut self) -> Result<Option<T>> {
        while self.values_left == 0 {
            if self.unread > 0 {
                return Err(malformed("a block has bytes left over"));
            }
            let Some((count, block)) = self.blocks.as_mut().map_or(Ok(None), Blocks::next_block)? else {
                return Ok(None);
            };
            (self.values_left, self.unread, self.block) = (count, block.len(), block);
        }
        let bytes = &self.block[self.block.len() - self.unread..];
        let mut input = Reader::new(bytes);
        let value = self
            .plan
            .start()
            .read::<T, T>(&mut input)
            .map_err(|fault| DecodeError::planned(fault, &self.plan, bytes, input.rest().len()))?;
        (self.values_left, self.unread) = (self.values_left - 1, input.rest().len());
        Ok(Some(value))
    }
}

impl<T: Avro, R: Read> Iterator for ContainerReader<T, R> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.read().inspect_err(|_| (self.blocks, self.values_left, self.unread) = (None, 0, 0)).transpose()
    }
}

/// Writes values of `T` to a container file. Call [`finish`](Self::finish) to learn whether the
/// last block was written; dropping the writer writes it too, but cannot tell you.
#[derive(Debug)]
pub struct ContainerWriter<T, W: Write> {
    output: W,
    codec: Codec,
    marker: [u8; 16],
    block: Vec<u8>,
    count: usize,
    source: PhantomData<fn(&T)>,
}

impl<T: Avro, W: Write> ContainerWriter<T, W> {
    /// Writes the header.
    pub fn new(mut output: W, codec: Codec) -> Result<Self> {
        let metadata =
            BTreeMap::from([("avro.codec", <&str>::from(codec).to_owned()), ("avro.schema", T::schema_json())]);
        let (mut header, marker) = (Writer::new(CONTAINER_MAGIC.into()), uuid::Uuid::now_v7().into_bytes());
        wire::write::<wire::Map<wire::Text>, _>(&metadata, &mut header).map_err(malformed)?;
        header.raw(&marker);
        output.write_all(header.written())?;
        Ok(Self { output, codec, marker, block: Vec::new(), count: 0, source: PhantomData })
    }

    /// Adds a value.
    pub fn append(&mut self, value: &T) -> Result<()> {
        value.encode(&mut self.block)?;
        self.count += 1;
        if self.block.len().max(self.count) >= USUAL_BLOCK { self.write_block() } else { Ok(()) }
    }

    /// Writes what is pending, and flushes.
    pub fn finish(mut self) -> Result<()> {
        self.write_block()?;
        Ok(self.output.flush()?)
    }
}

impl<T, W: Write> ContainerWriter<T, W> {
    fn write_block(&mut self) -> Result<()> {
        let (count @ 1.., mut block) = (std::mem::take(&mut self.count), std::mem::take(&mut self.block)) else {
            return Ok(());
        };
        self.codec.compress(&mut block)?;
        let mut framed = Writer::default();
        framed.index(count);
        framed.bytes(&block);
        framed.raw(&self.marker);
        Ok(self.output.write_all(framed.written())?)
    }
}

impl<T, W: Write> Drop for ContainerWriter<T, W> {
    fn drop(&mut self) {
        let _ = self.write_block();
    }
}
