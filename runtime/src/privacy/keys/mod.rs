//! A data key for each subject: made, fetched, cached and wrapped anew.

mod cache;
pub(super) mod cipher;
#[cfg(feature = "kms")]
mod kms;
pub(crate) mod master;
pub(crate) mod store;

use std::any::TypeId;
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aes_gcm::Aes256Gcm;
use cipher::Secret;
use foldhash::fast::RandomState;
pub use master::MasterKeys;
use sha2::{Digest, Sha256};
pub use store::KeyStore;
use store::{Row, patiently, unavailable};
use tokio::time::Instant;

use super::error::{KeyId, SubjectHash, Wanted};
use super::{Layout, PrivacyError};
use crate::Event;
use crate::transports::lock;

/// How long a process uses a data key before it asks the store again, and so how long it can go on
/// reading the data of a person who has been forgotten.
pub const KEY_LIFETIME: Duration = Duration::from_secs(30);

/// How many partition keys can be waiting for their data keys at once.
const QUEUES: usize = 256;
/// How many keys are wrapped anew in one transaction.
const PAGE: i64 = 500;

pub(super) struct DataKey {
    pub id: KeyId,
    /// `None` once it is destroyed.
    secret: Option<Secret>,
}

impl DataKey {
    pub fn cipher(&self) -> Option<Aes256Gcm> {
        self.secret.as_ref().map(cipher::new)
    }
}

pub(super) fn hash_subject(subject: &[u8]) -> SubjectHash {
    Sha256::digest(subject).into()
}

/// What seals and opens personal data, for [`Bus::with_keys`](crate::Bus::with_keys). Cloning is cheap.
#[derive(Clone)]
pub struct Keys(Arc<Shared>);

struct Shared {
    store: KeyStore,
    masters: MasterKeys,
    layouts: Mutex<HashMap<TypeId, Arc<Layout>, RandomState>>,
    queues: [tokio::sync::Mutex<()>; QUEUES],
    queue_hasher: RandomState,
}

impl Keys {
    /// Confirms that `masters` can unwrap what the store holds, so that a service with a wrong
    /// master key makes no data keys that the others cannot read.
    pub async fn new(store: &KeyStore, masters: MasterKeys) -> Result<Self, PrivacyError> {
        let keys = Self(Arc::new(Shared {
            store: store.clone(),
            masters,
            layouts: Mutex::default(),
            queues: std::array::from_fn(|_| Default::default()),
            queue_hasher: RandomState::default(),
        }));
        let confirm = async {
            match store.table.page(&[], 1).await.map_err(unavailable)?.pop() {
                Some(row) => keys.unwrap(row).await.map(drop),
                None => Ok(()),
            }
        };
        patiently(confirm).await?;
        Ok(keys)
    }

    /// Wraps under the first master key every data key that is under another, and gives how many
    /// those were. `progress` is told how many keys have been looked at. No event changes, and
    /// services can run meanwhile.
    pub async fn rotate(&self, mut progress: impl FnMut(u64) + Send) -> Result<u64, PrivacyError> {
        let (Shared { store, masters, .. }, mut after, mut seen, mut rotated) = (&*self.0, Vec::new(), 0, 0);
        // Only KMS knows which key an alias stands for.
        let current = patiently(masters.wrap(&KeyId::default(), &Secret::default())).await?.master;
        loop {
            let (page, mut anew) = (store.table.page(&after, PAGE).await.map_err(unavailable)?, Vec::new());
            let Some(last) = page.last() else { return Ok(rotated) };
            (after, seen) = (last.id.to_vec(), seen + page.len() as u64);
            for Row { id, wrapped } in page {
                let Some(wrapped) = wrapped.filter(|wrapped| wrapped.master != current) else { continue };
                let rewrap = async { masters.wrap(&id, &masters.unwrap(&id, &wrapped).await?).await };
                anew.push((id, patiently(rewrap).await?));
            }
            store.table.rewrap(&anew).await.map_err(unavailable)?;
            rotated += anew.len() as u64;
            progress(seen);
        }
    }

    /// Waits for the events of this partition key that came before. One that must wait for its data
    /// key would otherwise be overtaken.
    pub(crate) async fn turn(&self, partition_key: &[u8]) -> tokio::sync::MutexGuard<'_, ()> {
        let queue = &self.0.queues[self.0.queue_hasher.hash_one(partition_key) as usize % QUEUES];
        // Yielding to the scheduler here would lose the place in the queue.
        tokio::task::unconstrained(queue.lock()).await
    }

    pub(super) fn layout<E: Event>(&self) -> Result<Arc<Layout>, PrivacyError> {
        let mut layouts = lock(&self.0.layouts);
        if let Some(layout) = layouts.get(&TypeId::of::<E>()) {
            return Ok(Arc::clone(layout));
        }
        Ok(Arc::clone(layouts.entry(TypeId::of::<E>()).or_insert(Arc::new(Layout::of::<E>()?))))
    }

    pub(super) fn cached(&self, wanted: Wanted) -> Result<Arc<DataKey>, PrivacyError> {
        lock(&self.0.store.cache).get(&wanted).ok_or(PrivacyError::NotFetched(wanted))
    }

    /// Puts a key in the cache. Only a record of its destruction counts as that.
    pub(crate) async fn fetch(&self, wanted: Wanted) -> Result<(), PrivacyError> {
        let (Shared { store, .. }, asked) = (&*self.0, Instant::now());
        let find = async {
            loop {
                match (store.table.find(wanted).await.map_err(unavailable)?, wanted) {
                    (Some(row), _) => return self.unwrap(row).await,
                    (None, Wanted::Named(id)) => return Err(PrivacyError::UnknownKey(hex::encode(id))),
                    (None, Wanted::OfSubject(subject)) => {
                        if let Some(key) = self.make(&subject).await? {
                            return Ok(key);
                        }
                    }
                }
            }
        };
        let key = Arc::new(patiently(find).await?);
        lock(&store.cache).insert(wanted, key, asked);
        Ok(())
    }

    /// `None` means that another process was first.
    async fn make(&self, subject: &SubjectHash) -> Result<Option<DataKey>, PrivacyError> {
        let (id, secret) = (cipher::random(), Secret::new(cipher::random()));
        let wrapped = self.0.masters.wrap(&id, &secret).await?;
        let is_stored = self.0.store.table.insert(subject, &id, &wrapped).await.map_err(unavailable)?;
        Ok(is_stored.then(|| DataKey { id, secret: Some(secret) }))
    }

    async fn unwrap(&self, Row { id, wrapped }: Row) -> Result<DataKey, PrivacyError> {
        let Some(wrapped) = wrapped else { return Ok(DataKey { id, secret: None }) };
        Ok(DataKey { id, secret: Some(self.0.masters.unwrap(&id, &wrapped).await?) })
    }
}

impl std::fmt::Debug for Keys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Keys").field("store", &self.0.store).field("masters", &self.0.masters).finish()
    }
}
