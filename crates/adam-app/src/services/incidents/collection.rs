//! Numbered records with short IDs, such as `i1`.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::{Error, RefusalKind},
};
use adam_storage::store::{KeyPrefix, RecordKey, Store};
use serde::de::DeserializeOwned;

use crate::{dispatch::Page, options::PageOptions};

/// Records numbered from 1, whose IDs are `id_prefix` followed by the number.
pub(crate) struct RecordCollection<T> {
    pub keys: KeyPrefix<T>,
    pub id_prefix: &'static str,
    pub record_type: &'static str,
}

impl<T: DeserializeOwned> RecordCollection<T> {
    pub(crate) fn build_key(&self, number: u64) -> RecordKey<T> {
        self.keys.build_numbered_key(number)
    }

    pub(crate) fn format_id(&self, number: u64) -> String {
        format!("{}{number}", self.id_prefix)
    }

    pub(crate) fn parse_number(&self, id: &str) -> Option<u64> {
        id.to_lowercase().strip_prefix(self.id_prefix)?.parse().ok()
    }

    pub(crate) fn list_newest(&self, store: &Store, max_count: usize) -> Result<Vec<T>, Error> {
        store.scan_records(self.keys.scan_descending(max_count))
    }

    /// Returns one page of records, newest first.
    pub(crate) fn load_page(
        &self,
        store: &Store,
        page: PageOptions,
        get_id: fn(&T) -> &str,
    ) -> Result<Page<T>, Error> {
        let mut items =
            store.scan_records(self.keys.scan_page(page.before, page.get_fetch_count()?))?;
        let next_cursor = page
            .truncate_items(&mut items)?
            .map(|last| get_id(last).to_owned());
        Ok(Page { items, next_cursor })
    }

    /// Returns the first unused number. Call it in the transaction that stores the record.
    pub(crate) fn get_next_number(&self, store: &Store) -> Result<u64, Error> {
        let last = store.scan_encoded(self.keys.scan_descending(1))?.pop();
        let last_number = last.and_then(|last| self.keys.parse_key_number(&last.key));
        Ok(last_number.unwrap_or(0) + 1)
    }

    /// Returns the record `id`, or the newest if `id` is `last`.
    pub(crate) fn find_record(&self, store: &Store, id: &str) -> Result<T, Error> {
        let record = if id.eq_ignore_ascii_case("last") {
            self.list_newest(store, 1)?.pop()
        } else {
            self.parse_number(id)
                .map(|number| store.get(&self.build_key(number)))
                .transpose()?
                .flatten()
        };
        record.ok_or_else(|| {
            Error::Refused(
                RefusalKind::NotFound,
                Diagnostic::new(format!(
                    "there is no {} {}",
                    self.record_type,
                    quote_text(id)
                ))
                .with_hint(format!("An ID looks like {}1.", self.id_prefix)),
            )
        })
    }
}
