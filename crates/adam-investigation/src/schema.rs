//! A table's inferred schema, and heuristics that suggest its time column, metrics and dimensions.

use adam_core::names::normalize_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    Dates,
    Numbers,
    Text,
}

#[derive(Clone, Debug)]
pub struct ColumnSchema {
    pub title: String,
    pub column_type: ColumnType,
    /// The number of distinct values in the sample.
    pub distinct_count: usize,
}

#[derive(Clone, Debug, Default)]
pub struct TableSchema {
    /// The number of rows in the sample.
    pub row_count: usize,
    pub fields: Vec<ColumnSchema>,
}

/// The columns to read from a source, where they exist.
#[derive(Clone, Copy, Debug)]
pub struct ColumnRequest<'a> {
    pub time: &'a str,
    pub other_columns: &'a [&'a str],
    /// Whether to also read the columns suitable as dimensions.
    pub includes_dimensions: bool,
}

impl<'a> ColumnRequest<'a> {
    pub fn iter_names(&self) -> impl Iterator<Item = &'a str> {
        self.other_columns.iter().copied().chain([self.time])
    }
}

impl ColumnSchema {
    /// Splits the title into lowercase words. `UnitPrice` and `unit_price` give the same two.
    fn split_title_words(&self) -> Vec<String> {
        let letters: Vec<char> = self.title.chars().collect();
        let is_one_word = |a: &char, b: &char| {
            a.is_alphanumeric() && b.is_alphanumeric() && !(a.is_lowercase() && b.is_uppercase())
        };
        let words = letters
            .chunk_by(is_one_word)
            .map(|word| normalize_name(&String::from_iter(word)));
        words.filter(|word| !word.is_empty()).collect()
    }

    fn has_title_word(&self, keywords: &str) -> bool {
        let is_keyword = |word: &String| keywords.split(' ').any(|keyword| keyword == word);
        self.split_title_words().iter().any(is_keyword)
    }

    fn has_time_title(&self) -> bool {
        const TIME_TITLES: &str =
            "date datetime time timestamp ts t day week month quarter year period datum fecha";
        TIME_TITLES
            .split(' ')
            .any(|title| title == normalize_name(&self.title))
    }

    /// Returns whether the column holds identifiers rather than measurements.
    fn is_code(&self) -> bool {
        self.has_title_word("id code no version zip sku status")
    }

    fn is_amount(&self) -> bool {
        self.column_type == ColumnType::Numbers && !self.is_code() && !self.has_time_title()
    }

    /// Returns the title, quoted if the metric syntax requires it.
    fn format_for_metric(&self) -> String {
        let is_plain = self.title.chars().all(|c| c.is_alphanumeric() || c == '_');
        if is_plain {
            self.title.clone()
        } else {
            format!("\"{}\"", self.title)
        }
    }
}

impl TableSchema {
    /// The number of leading rows sampled.
    pub const SAMPLE_ROWS: usize = 2_000;
    /// The maximum number of distinct values in an automatically selected dimension.
    pub const MAX_CARDINALITY: usize = 300;

    /// Returns the candidate time columns that satisfy the most specific matching predicate.
    pub fn suggest_time_columns(&self) -> Vec<String> {
        let predicates: [fn(&ColumnSchema) -> bool; 4] = [
            |field| field.column_type == ColumnType::Dates && field.has_time_title(),
            |field| field.column_type == ColumnType::Dates,
            ColumnSchema::has_time_title,
            |field| field.has_title_word("date timestamp at"),
        ];
        let collect_titles = |predicate: fn(&ColumnSchema) -> bool| {
            let fields = self.fields.iter().filter(|field| predicate(field));
            Vec::from_iter(fields.map(|field| field.title.clone()))
        };
        let mut candidates = predicates.into_iter().map(collect_titles);
        candidates
            .find(|titles| !titles.is_empty())
            .unwrap_or_default()
    }

    /// Returns candidate metrics, most likely first.
    pub fn suggest_metrics(&self, time: &str) -> Vec<String> {
        const AVERAGED_KEYWORDS: &str = "price rate ratio percent pct share score mean avg average latency \
            duration ms seconds time temperature level stock discount";
        let iter_amounts = || {
            let fields = self.fields.iter();
            fields.filter(|field| {
                field.is_amount() && normalize_name(&field.title) != normalize_name(time)
            })
        };
        let find_amount = |words: &str| {
            iter_amounts()
                .find(|field| field.has_title_word(words))
                .map(ColumnSchema::format_for_metric)
        };
        let revenue = find_amount("quantity qty units")
            .zip(find_amount("price"))
            .filter(|(units, price)| units != price)
            .map(|(units, price)| format!("sum({units}*{price})"));
        let column_metrics = iter_amounts().map(|field| {
            let aggregate = if field.has_title_word(AVERAGED_KEYWORDS) {
                "mean"
            } else {
                "sum"
            };
            format!("{aggregate}({})", field.format_for_metric())
        });
        revenue
            .into_iter()
            .chain(column_metrics)
            .chain(["count()".to_owned()])
            .collect()
    }

    /// Returns low-cardinality columns in ascending order of cardinality, while the product of
    /// their cardinalities is at most `MAX_COMBINATIONS`.
    pub fn suggest_dimensions(&self, request: &ColumnRequest) -> Vec<String> {
        /// A heuristic bound on the number of leaves.
        const MAX_COMBINATIONS: usize = 20_000;
        /// A heuristic bound on the number of slice families.
        const MAX_DIMENSIONS: usize = 6;
        let is_unrequested = |field: &ColumnSchema| {
            request
                .iter_names()
                .all(|name| normalize_name(name) != normalize_name(&field.title))
        };
        let is_eligible = |field: &&ColumnSchema| {
            (field.column_type == ColumnType::Text
                || field.column_type == ColumnType::Numbers && field.is_code())
                && (1..=Self::MAX_CARDINALITY.min(self.row_count / 3))
                    .contains(&field.distinct_count)
                && !field.has_time_title()
                && is_unrequested(field)
        };
        let mut fields: Vec<&ColumnSchema> = self.fields.iter().filter(is_eligible).collect();
        fields.sort_by_key(|field| field.distinct_count);
        let titles = fields.into_iter().scan(1, |combinations, field| {
            *combinations *= field.distinct_count;
            (*combinations <= MAX_COMBINATIONS).then(|| field.title.clone())
        });
        titles.take(MAX_DIMENSIONS).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{ColumnType::*, *};

    #[test]
    fn suggests_time_metrics_and_dimensions_for_orders() {
        let build_field = |(title, column_type, distinct_count): (&str, _, _)| ColumnSchema {
            title: title.to_owned(),
            column_type,
            distinct_count,
        };
        let fields = [
            ("order_id", Numbers, 2000),
            ("PlacedAt", Dates, 900),
            ("month", Text, 2),
            ("Note", Text, 1500),
            ("StoreID", Numbers, 12),
            ("channel", Text, 3),
            ("Qty", Numbers, 9),
            ("Unit Price", Numbers, 40),
            ("paid", Numbers, 300),
        ];
        let schema = TableSchema {
            row_count: 2000,
            fields: fields.map(build_field).to_vec(),
        };
        assert_eq!(schema.suggest_time_columns(), ["PlacedAt"]);
        assert_eq!(
            schema.suggest_metrics("PlacedAt"),
            [
                "sum(Qty*\"Unit Price\")",
                "sum(Qty)",
                "mean(\"Unit Price\")",
                "sum(paid)",
                "count()"
            ]
        );
        let request = ColumnRequest {
            time: "PlacedAt",
            other_columns: &["paid"],
            includes_dimensions: true,
        };
        assert_eq!(schema.suggest_dimensions(&request), ["channel", "StoreID"]);
    }
}
