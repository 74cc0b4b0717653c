//! Replaces the personal values of an encoded event with ciphertext, and back.

use std::ops::Range;

use aes_gcm::Aes256Gcm;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;

use super::error::{KeyId, Wanted};
use super::keys::{DataKey, cipher, hash_subject};
use super::layout::{Found, Site};
use super::marker::{ERASED, SEALED, State, state};
use super::{Keys, Layout, PrivacyError};
use crate::{Event, Format, Schema};

type Result<T> = std::result::Result<T, PrivacyError>;

impl Keys {
    /// Seals the personal values in `body`, which is a bare datum or a document. Producers do this
    /// themselves; it is for tools.
    #[doc(hidden)]
    pub async fn seal(&self, layout: &Layout, body: &[u8]) -> Result<Vec<u8>> {
        Ok(self.fetching(|| self.try_seal(layout, body)).await?.unwrap_or_else(|| body.to_vec()))
    }

    /// The reverse. The values of a person who has been forgotten become `$pii$erased`.
    #[doc(hidden)]
    pub async fn open(&self, layout: &Layout, body: &[u8]) -> Result<Vec<u8>> {
        Ok(self.fetching(|| self.try_open(layout, None, body)).await?.unwrap_or_else(|| body.to_vec()))
    }

    async fn fetching<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        loop {
            match attempt() {
                Err(PrivacyError::NotFetched(wanted)) => self.fetch(wanted).await?,
                outcome => return outcome,
            }
        }
    }

    /// Seals the body of an `E` that starts at `start`, with the keys in the cache.
    pub(crate) fn seal_event<E: Event>(&self, buffer: &mut Vec<u8>, start: usize) -> Result<()> {
        if let Some(sealed) = self.try_seal(&*self.layout::<E>()?, &buffer[start..])? {
            buffer.truncate(start);
            buffer.extend(sealed);
        }
        Ok(())
    }

    /// Opens a body that is to be read as an `E`, with the keys in the cache. `None` means that nothing changes.
    pub(crate) fn open_event<E: Event>(&self, writer: Option<&Schema>, body: &[u8]) -> Result<Option<Vec<u8>>> {
        if E::SUBJECT.is_none() || !E::Format::payload().has_pii {
            return Ok(None);
        }
        self.try_open(&*self.layout::<E>()?, writer, body)
    }

    fn try_seal(&self, layout: &Layout, body: &[u8]) -> Result<Option<Vec<u8>>> {
        let found = layout.find(None, body);
        let mut found = found.ok_or_else(|| PrivacyError::Invalid("the event does not fit its schema".to_owned()))?;
        found.sites.retain(|site| state(&site.value) != State::Erased);
        if let Some(site) = found.sites.iter().find(|site| state(&site.value) == State::Sealed) {
            return Err(invalid(
                site,
                "is ciphertext, which opens only where it was sealed; read it with the keys first",
            ));
        }
        let Some(subject) = subject(&found)? else { return Ok(None) };
        let key = self.cached(Wanted::OfSubject(hash_subject(subject)))?;
        let (cipher, mut text) = (key.cipher().expect("a subject's current key is not destroyed"), String::new());
        let seal = |site: &Site<'_>, out: &mut Vec<u8>| {
            text.clear();
            text.push_str(SEALED);
            BASE64.encode_string(cipher::encrypt(&cipher, &key.id, &binding(subject, site), &site.value), &mut text);
            layout.write(text.as_bytes(), out);
            Ok(())
        };
        rewrite(body, &found.sites, seal).map(Some)
    }

    fn try_open(&self, layout: &Layout, writer: Option<&Schema>, body: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(mut found) = layout.find(writer, body) else { return Ok(None) };
        found.sites.retain(|site| state(&site.value) == State::Sealed);
        let Some(subject) = subject(&found)? else { return Ok(None) };
        // One event has one key, so that no message can ask for any number of them.
        let mut opener: Option<(KeyId, Option<Aes256Gcm>)> = None;
        let open = |site: &Site<'_>, out: &mut Vec<u8>| {
            let forged = || invalid(site, "does not open: it was changed, or sealed for another subject or field");
            let encoded = site.value.strip_prefix(SEALED.as_bytes());
            let encoded =
                encoded.ok_or_else(|| invalid(site, "is sealed in a format that needs a newer eventsmith"))?;
            let mut envelope = BASE64.decode(encoded).map_err(|_| forged())?;
            let (&mut id, ciphertext) = envelope.split_first_chunk_mut().ok_or_else(forged)?;
            if opener.is_none() {
                opener = Some((id, DataKey::cipher(&*self.cached(Wanted::Named(id))?)));
            }
            let value = match opener.as_ref().filter(|(first, _)| *first == id).ok_or_else(forged)? {
                (_, Some(cipher)) => cipher::decrypt(cipher, &binding(subject, site), ciphertext).ok_or_else(forged)?,
                (_, None) => ERASED.as_bytes(),
            };
            layout.write(value, out);
            Ok(())
        };
        rewrite(body, &found.sites, open).map(Some)
    }
}

/// The subject, if there is anything of theirs.
fn subject<'a>(found: &'a Found<'_>) -> Result<Option<&'a [u8]>> {
    match (found.sites.first(), found.subject.as_deref()) {
        (None, _) => Ok(None),
        (Some(site), None | Some([])) => Err(invalid(site, "is personal data, and the event's subject is empty")),
        (_, subject) => Ok(subject),
    }
}

/// The associated data, which ties ciphertext to its place.
fn binding(subject: &[u8], site: &Site<'_>) -> Vec<u8> {
    [&(subject.len() as u64).to_be_bytes(), subject, site.field.as_bytes()].concat()
}

/// Names only the outermost field, since the rest of the path may hold the key of a map.
fn invalid(site: &Site<'_>, flaw: &str) -> PrivacyError {
    let field = site.field.split('/').nth(1).unwrap_or_default();
    PrivacyError::Invalid(format!("a value in `{}` {flaw}", field.escape_debug()))
}

/// `body`, with what `replace` writes in place of each site.
fn rewrite(
    body: &[u8],
    sites: &[Site<'_>],
    mut replace: impl FnMut(&Site<'_>, &mut Vec<u8>) -> Result<()>,
) -> Result<Vec<u8>> {
    let (mut out, mut copied) = (Vec::with_capacity(body.len() + 96 * sites.len()), 0);
    for site @ Site { range: Range { start, end }, .. } in sites {
        out.extend_from_slice(&body[copied..*start]);
        replace(site, &mut out)?;
        copied = *end;
    }
    out.extend_from_slice(&body[copied..]);
    Ok(out)
}
