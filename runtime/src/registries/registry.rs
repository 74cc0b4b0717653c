//! A registry of either kind: confirming and registering what producers publish.

use std::path::Path;
use std::sync::Arc;

use eventsmith_schema::project::Marks;
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::api::{Api, found};
use super::disk::Disk;
use super::fetch::Turns;
use super::frame::Kind;
use super::health::Probing;
use super::stored::{self, Stored};
use super::{AnySchema, Definition, Frame, RegistryError, SchemaId, Subject, SubjectStrategy, Writers};
use crate::{Error, Topic};

/// How many of a subject's versions are read, newest first, for a schema that is spelt another way there.
const VERSIONS_SEARCHED: usize = 100;

/// An open schema registry, for [`Bus::with_registry`](crate::Bus::with_registry).
///
/// A producer asks it for its ids when it starts, and a consumer when it first meets an id. No other
/// event waits for it.
pub struct Registry {
    pub(super) api: Arc<dyn Api>,
    strategy: SubjectStrategy,
    registers: bool,
    pub(crate) writers: Writers,
    pub(super) turns: Turns,
    pub(super) disk: Disk,
    pub(super) probing: Probing,
}

/// What a registry makes of a [`Subject`].
#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    /// It has the schema under this id.
    Registered(SchemaId),
    /// It would take the schema.
    Missing,
    /// It would refuse the schema, for these reasons.
    Refused(Vec<String>),
}

/// Where one event's schema is: under an id, and in this branch if that is an Avro union.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Place {
    id: SchemaId,
    branch: Option<usize>,
}

impl Registry {
    pub(super) fn new(api: impl Api + 'static) -> Self {
        let (strategy, registers, writers, turns, disk, probing) = Default::default();
        Self { api: Arc::new(api), strategy, registers, writers, turns, disk, probing }
    }

    /// Lets producers register their schemas. Without this they only confirm that the registry has them.
    pub fn register_schemas(self) -> Self {
        Self { registers: true, ..self }
    }

    /// Sets how subjects are named. The default is [`SubjectStrategy::TopicRecord`].
    pub fn subject_strategy(self, strategy: SubjectStrategy) -> Self {
        Self { strategy, ..self }
    }

    /// Keeps ids and their schemas in `folder`, so that a service which restarts while the registry is
    /// down still publishes, and consumes what it has met before. Services and registries can share a folder.
    pub fn cache_in(self, folder: impl AsRef<Path>) -> Result<Self, Error> {
        let disk = Disk::open(folder.as_ref(), self.api.name()).map_err(|error| {
            Error::Config(format!("cannot keep schema ids in {}: {error}", folder.as_ref().display()))
        })?;
        Ok(Self { disk, ..self })
    }

    /// The frame of each of `events`, which are published to `topic`. It fails if the registry lacks
    /// one, unless it is [to register them](Self::register_schemas).
    #[doc(hidden)]
    pub async fn frames(&self, topic: &str, events: &[Definition]) -> Result<Vec<Frame<'static>>, RegistryError> {
        let subjects = self.subjects_of(topic, events)?;
        let places = try_join_all(subjects.iter().map(|subject| self.confirm(subject))).await?;
        let (mut frames, layout) = (vec![Frame::PLAIN; events.len()], self.api.layout());
        let members = subjects.iter().flat_map(|subject| &subject.members);
        for (member, Place { id, branch }) in members.zip(places.into_iter().flatten()) {
            frames[member.place] = Frame(Kind::Registered { id, branch, layout });
        }
        Ok(frames)
    }

    /// The same, for each type and version of the topic `T`.
    pub(crate) async fn frames_of<T: Topic>(&self) -> Result<Vec<(&'static str, u32, Frame<'static>)>, RegistryError> {
        let events = T::events();
        let definitions: Vec<Definition> = events.iter().map(Definition::of).collect();
        let frames = self.frames(T::NAME, &definitions).await?;
        Ok(events.iter().zip(frames).map(|(event, frame)| (event.wire_type, event.version, frame)).collect())
    }

    /// The subjects that `events`, which are published to `topic`, belong under.
    #[doc(hidden)]
    pub fn subjects_of(&self, topic: &str, events: &[Definition]) -> Result<Vec<Subject>, RegistryError> {
        Subject::group(&*self.api, self.strategy, topic, events)
    }

    /// Whether the registry has the subject's schema, or would take it. Nothing is changed.
    #[doc(hidden)]
    pub async fn standing(&self, subject: &Subject) -> Result<Standing, RegistryError> {
        let standing = async {
            if let Some(places) = self.find(subject, Marks::Heeded).await? {
                return Ok(Standing::Registered(places[0].id));
            }
            Ok(match found(self.api.objections(&subject.name, &subject.schema).await) {
                Ok(Some(objections)) if !objections.is_empty() => Standing::Refused(objections),
                Err(RegistryError::Rejected(cause)) => Standing::Refused(vec![cause]),
                other => other.map(|_| Standing::Missing)?,
            })
        };
        standing.await.map_err(|error| self.failed("check", &subject.name, error))
    }

    /// Registers the subject's schema as its next version.
    #[doc(hidden)]
    pub async fn register(&self, subject: &Subject) -> Result<SchemaId, RegistryError> {
        let registered = self.api.register(&subject.name, &subject.schema).await;
        registered.map_err(|error| self.failed("register", &subject.name, error))
    }

    /// The names of all subjects, sorted.
    #[doc(hidden)]
    pub async fn subjects(&self) -> Result<Vec<String>, RegistryError> {
        let listed = self.api.subjects().await;
        let mut names = listed.map_err(|error| error.within(format!("cannot list {}", self.api.name())))?;
        names.sort();
        Ok(names)
    }

    /// The number and the schema of a subject's last version, with what it refers to written into it.
    #[doc(hidden)]
    pub async fn latest(&self, subject: &str) -> Result<(u32, Stored), RegistryError> {
        let latest = async {
            for number in (1..=self.api.newest(subject).await?).rev().take(VERSIONS_SEARCHED) {
                if let Some((_, schema)) = self.version(subject, number).await? {
                    return Ok((number, schema));
                }
            }
            Err(RegistryError::NotFound("it has no version that can be used".to_owned()))
        };
        latest.await.map_err(|error| self.failed("read", subject, error))
    }

    fn failed(&self, verb: &str, subject: &str, error: RegistryError) -> RegistryError {
        error.within(format!("cannot {verb} the subject `{subject}` in {}", self.api.name()))
    }

    /// `None` if it has been deleted.
    async fn version(&self, subject: &str, number: u32) -> Result<Option<(SchemaId, Stored)>, RegistryError> {
        let Some((id, linked)) = found(self.api.version(subject, number, false).await)? else { return Ok(None) };
        Ok(Some((id, stored::complete(&*self.api, linked).await?)))
    }

    async fn confirm(&self, subject: &Subject) -> Result<Vec<Place>, RegistryError> {
        // A producer that may not register cannot add its marks to a schema that someone else owns.
        let marks = if self.registers { Marks::Heeded } else { Marks::Ignored };
        let confirmed = match self.find(subject, marks).await {
            Ok(Some(places)) => Ok(places),
            Ok(None) if self.registers => self.register(subject).await.map(|id| as_spelt(subject, id)),
            Ok(None) => Err(RegistryError::NotFound(format!(
                "{} does not have this revision of `{}` under the subject `{}`; run `eventsmith registry push`, or call `Registry::register_schemas`",
                self.api.name(),
                subject.records().collect::<Vec<_>>().join("`, `"),
                subject.name
            ))),
            Err(error) => Err(self.failed("confirm", &subject.name, error)),
        };
        // A build that only changes docs finds what the last one kept.
        let identities: Vec<String> =
            subject.members.iter().map(|member| member.definition.schema.identity()).collect();
        self.or_from_disk(&format!("{:?}", (&subject.name, self.api.layout(), identities)), confirmed)
    }

    /// The place of each of the subject's events, if the registry has them all.
    ///
    /// Another language's tools spell the same schema with other docs, attributes, references or key
    /// order, which the registry's own look-up does not see through.
    async fn find(&self, subject: &Subject, marks: Marks) -> Result<Option<Vec<Place>>, RegistryError> {
        match self.api.look_up(&subject.name, &subject.schema).await {
            Ok(id) => return Ok(Some(as_spelt(subject, id))),
            Err(error) if error.is_permanent() => {}
            Err(error) => return Err(error),
        }
        let Some(newest) = found(self.api.newest(&subject.name).await)? else { return Ok(None) };
        // Each is looked for as it is written, and as it would be registered.
        let spellings = |own: &AnySchema| Ok([own.clone(), self.api.spell(own)?.parse()?]);
        let wanted = subject.members.iter().map(|member| spellings(&member.definition.schema));
        let wanted = wanted.collect::<Result<Vec<_>, RegistryError>>()?;
        let mut places: Vec<Option<Place>> = vec![None; wanted.len()];
        for number in (1..=newest).rev().take(VERSIONS_SEARCHED) {
            let version = self.version(&subject.name, number).await;
            let (id, held) = match version.and_then(|found| found.map(|(id, text)| Ok((id, text.parse()?))).transpose())
            {
                Ok(Some(version)) => version,
                Ok(None) | Err(RegistryError::Unusable(_)) => continue,
                Err(error) => return Err(error),
            };
            for (wanted, place) in wanted.iter().zip(&mut places).filter(|(_, place)| place.is_none()) {
                *place =
                    wanted.iter().find_map(|wanted| locate(wanted, &held, marks)).map(|branch| Place { id, branch });
            }
            if places.iter().all(Option::is_some) {
                break;
            }
        }
        Ok(places.into_iter().collect())
    }
}

/// The places of a subject's events, if its own schema has the id `id`.
fn as_spelt(subject: &Subject, id: SchemaId) -> Vec<Place> {
    let is_avro_union = subject.members.len() > 1 && matches!(subject.schema, Stored::Avro(_));
    (0..subject.members.len()).map(|index| Place { id, branch: is_avro_union.then_some(index) }).collect()
}

/// If `held` is `wanted` or has it as an alternative, the branch that a datum must start with.
fn locate(wanted: &AnySchema, held: &AnySchema, marks: Marks) -> Option<Option<usize>> {
    if wanted.means_the_same(held, marks) {
        return Some(None);
    }
    let index = held.alternatives().iter().position(|alternative| wanted.means_the_same(alternative, marks))?;
    Some(matches!(held, AnySchema::Avro(_)).then_some(index))
}

impl std::fmt::Debug for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Registry").field(&self.api.name()).finish()
    }
}
