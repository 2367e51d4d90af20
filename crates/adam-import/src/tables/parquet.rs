//! Reads Parquet columns. Rows are numbered as in a CSV export, with the header on line 1.

use std::{fmt::Display, io::Cursor, sync::Arc};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    limits::{TABLE_BYTES, TABLE_CELLS},
};
use adam_investigation::time_scale::SECONDS_PER_DAY;
use jiff::{Timestamp, fmt::temporal::DateTimeParser};
use polars::prelude::{
    ArrowDataType, DataType, Float64Chunked, IntoSeries, ParquetReader, PolarsResult, SerReader,
    Series, TimeUnit,
};
use polars_parquet::read::{
    ParquetType,
    schema::{FileMetadata, SchemaDescriptor},
};
use rayon::prelude::*;

use super::{
    column::{DictionaryColumn, TypedColumn},
    grid::Grid,
    numbers::format_unambiguous,
};

pub struct ParquetTable {
    pub file: String,
    pub titles: Vec<String>,
    decoders: Vec<ColumnDecoder>,
    metadata: Arc<FileMetadata>,
    bytes: Vec<u8>,
}

/// All supported columns of a Parquet file.
pub struct ParquetFrame {
    pub file: String,
    pub titles: Vec<String>,
    pub columns: Vec<TypedColumn>,
    pub skipped: Vec<Diagnostic>,
}

/// How a column is decoded. Small integers and decimals are read as their physical type.
#[derive(PartialEq)]
enum ColumnDecoder {
    Plain,
    SmallInteger,
    /// Holds the scale: the number of digits after the decimal point.
    Decimal(usize),
    /// UTC timestamps, to be converted to local time in this zone.
    ZonedTimestamp(String),
    Unsupported,
}

impl ColumnDecoder {
    fn from_arrow_type(data_type: &ArrowDataType) -> Self {
        use ArrowDataType as A;
        match data_type {
            A::Int8 | A::Int16 | A::UInt8 | A::UInt16 => Self::SmallInteger,
            A::Decimal(_, scale)
            | A::Decimal32(_, scale)
            | A::Decimal64(_, scale)
            | A::Decimal256(_, scale) => Self::Decimal(*scale),
            A::Timestamp(_, Some(zone)) => Self::ZonedTimestamp(zone.to_string()),
            A::Dictionary(_, values, _) => Self::from_arrow_type(values),
            A::Null
            | A::Boolean
            | A::Int32
            | A::Int64
            | A::UInt32
            | A::UInt64
            | A::Float32
            | A::Float64 => Self::Plain,
            A::Date32 | A::Date64 | A::Timestamp(..) | A::Time32(_) | A::Time64(_) => Self::Plain,
            A::Utf8 | A::LargeUtf8 | A::Utf8View => Self::Plain,
            _ => Self::Unsupported,
        }
    }

    fn decode_series(&self, series: &Series) -> Result<TypedColumn, Diagnostic> {
        let mut column = match self {
            Self::Decimal(scale) => {
                decode_decimals(series, *scale).and_then(|series| convert_series(&series))
            }
            _ => convert_series(series),
        }
        .map_err(build_parquet_error)?;
        if let (Self::ZonedTimestamp(zone), TypedColumn::Timestamps(seconds)) = (self, &mut column)
        {
            let zone = DateTimeParser::new()
                .parse_time_zone(zone)
                .map_err(build_parquet_error)?;
            for time in seconds {
                let timestamp =
                    Timestamp::from_second(time.floor() as i64).map_err(build_parquet_error)?;
                *time += f64::from(zone.to_offset(timestamp).seconds());
            }
        }
        Ok(column)
    }
}

impl ParquetTable {
    pub fn from_bytes(file: &str, bytes: Vec<u8>) -> Result<Self, Diagnostic> {
        let mut reader = ParquetReader::new(Cursor::new(&bytes[..]));
        let schema = reader.schema().map_err(build_parquet_error)?;
        let decoders: Vec<ColumnDecoder> = schema
            .iter_values()
            .map(|field| ColumnDecoder::from_arrow_type(&field.dtype))
            .collect();
        let mut metadata = FileMetadata::clone(reader.get_metadata().map_err(build_parquet_error)?);
        let mut fields = metadata.schema().fields().to_vec();
        for (field, decoder) in fields.iter_mut().zip(&decoders) {
            if let (
                ParquetType::PrimitiveType(field),
                ColumnDecoder::SmallInteger | ColumnDecoder::Decimal(_),
            ) = (field, decoder)
            {
                field.logical_type = None;
                field.converted_type = None;
            }
        }
        metadata.schema_descr = SchemaDescriptor::new(metadata.schema().name().into(), fields);
        // The embedded Arrow schema would restore the logical types.
        metadata.key_value_metadata = None;
        Ok(Self {
            file: file.to_owned(),
            titles: schema
                .iter_names()
                .map(|name| name.trim().to_owned())
                .collect(),
            decoders,
            metadata: Arc::new(metadata),
            bytes,
        })
    }

    /// Reads at most `max_rows` rows of the columns at the ascending `indexes`. Other columns are
    /// not decompressed.
    pub fn read_columns(
        &self,
        indexes: &[usize],
        max_rows: usize,
    ) -> Result<Vec<TypedColumn>, Diagnostic> {
        indexes
            .iter()
            .try_for_each(|&index| self.validate_column_type(index))?;
        let row_count = max_rows.min(self.metadata.num_rows);
        TABLE_CELLS.check_amount(row_count.saturating_mul(indexes.len()) as u64)?;
        let chunks = self.metadata.row_groups.iter();
        let chunks = chunks.flat_map(|group| group.parquet_columns());
        let uncompressed_sizes = chunks.map(|chunk| chunk.uncompressed_size().unsigned_abs());
        TABLE_BYTES.check_amount(uncompressed_sizes.fold(0, u64::saturating_add))?;

        let mut reader = ParquetReader::new(Cursor::new(&self.bytes[..]));
        reader.set_metadata(Arc::clone(&self.metadata));
        let reader = reader.with_projection(Some(indexes.to_vec()));
        let frame = reader
            .with_slice(Some((0, row_count)))
            .finish()
            .map_err(build_parquet_error)?;
        let iter_series = || {
            frame
                .columns()
                .par_iter()
                .map(|column| column.as_materialized_series())
        };
        // Dictionary encoding stores each distinct string once, so the decoded size is checked too.
        let texts = iter_series().filter_map(|series| series.str().ok());
        let bytes = texts.map(|texts| texts.iter().flatten().map(str::len).sum::<usize>());
        TABLE_BYTES.check_amount(bytes.sum::<usize>() as u64)?;
        let decode_column =
            |(series, &index): (&Series, &usize)| self.decoders[index].decode_series(series);
        iter_series().zip(indexes).map(decode_column).collect()
    }

    pub fn read_frame(&self, max_rows: usize) -> Result<ParquetFrame, Diagnostic> {
        let iter_indexes = || 0..self.titles.len();
        let supported_indexes: Vec<usize> = iter_indexes()
            .filter(|&index| self.validate_column_type(index).is_ok())
            .collect();
        let skipped = iter_indexes().filter_map(|index| self.validate_column_type(index).err());
        Ok(ParquetFrame {
            file: self.file.clone(),
            titles: supported_indexes
                .iter()
                .map(|&index| self.titles[index].clone())
                .collect(),
            skipped: skipped
                .map(|diagnostic| diagnostic.with_hint("It is left out."))
                .collect(),
            columns: self.read_columns(&supported_indexes, max_rows)?,
        })
    }

    fn validate_column_type(&self, index: usize) -> Result<(), Diagnostic> {
        if self.decoders[index] != ColumnDecoder::Unsupported {
            return Ok(());
        }
        let title = quote_text(&self.titles[index]);
        Err(SourceLocation::from_file(&self.file)
            .build_diagnostic(format!(
                "the column {title} has an unsupported type; expected dates, numbers or text"
            ))
            .with_hint("Export it again as one of those types."))
    }
}

impl ParquetFrame {
    pub fn into_grid(self) -> Result<Grid, Diagnostic> {
        let mut grid = Grid::from_titles(&self.file, &self.titles)?;
        for row in 0..self.columns.first().map_or(0, TypedColumn::len) {
            let cells = self.columns.iter().map(|column| match column {
                TypedColumn::Numbers(values) if !values[row].is_nan() => {
                    format_unambiguous(values[row]).into()
                }
                _ => column.format_cell(row).into(),
            });
            grid.push(row as u64 + 2, cells.collect())?;
        }
        grid.skipped = self.skipped;
        Ok(grid)
    }
}

/// Divides unscaled integers, which may be stored as big-endian two's complement bytes, by
/// 10^`scale`.
fn decode_decimals(series: &Series, scale: usize) -> PolarsResult<Series> {
    let decode_integer = |bytes: &[u8]| {
        let sign = if bytes.first() >= Some(&0x80) {
            -1.0
        } else {
            0.0
        };
        bytes
            .iter()
            .fold(sign, |sum, &byte| 256.0 * sum + f64::from(byte))
    };
    let unscaled_values = match series.binary() {
        Ok(cells) => cells.iter().map(|cell| cell.map(decode_integer)).collect(),
        Err(_) => series.cast(&DataType::Float64)?.f64()?.clone(),
    };
    let divisor = libm::pow(10.0, scale as f64);
    let scaled: Float64Chunked = unscaled_values
        .iter()
        .map(|unscaled| Some(unscaled? / divisor))
        .collect();
    Ok(scaled.into_series())
}

fn convert_series(series: &Series) -> PolarsResult<TypedColumn> {
    /// Larger integers are treated as text IDs, since an `f64` would lose their last digits.
    const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;
    let to_floats = |series: &Series, scale_value: &dyn Fn(f64) -> f64| {
        let floats = series.to_physical_repr().cast(&DataType::Float64)?;
        let floats = floats.f64()?.iter();
        PolarsResult::Ok(Vec::from_iter(
            floats.map(|float| float.map_or(f64::NAN, scale_value)),
        ))
    };
    let numbers = match series.dtype() {
        DataType::Date => {
            return to_floats(series, &|days| days * SECONDS_PER_DAY).map(TypedColumn::Timestamps);
        }
        DataType::Datetime(unit, _) => {
            let ticks_per_second = match unit {
                TimeUnit::Nanoseconds => 1e9,
                TimeUnit::Microseconds => 1e6,
                TimeUnit::Milliseconds => 1e3,
            };
            let to_seconds = |ticks: f64| (ticks / ticks_per_second * 1e6).round() / 1e6;
            return to_floats(series, &to_seconds).map(TypedColumn::Timestamps);
        }
        data_type if *data_type == DataType::Float64 || data_type.is_integer() => {
            Some(to_floats(series, &|x| x)?)
        }
        _ => None,
    };
    if let Some(numbers) =
        numbers.filter(|numbers| !numbers.iter().any(|x| x.abs() >= MAX_EXACT_INTEGER))
    {
        return Ok(TypedColumn::Numbers(numbers));
    }
    let mut texts = DictionaryColumn::default();
    for text in series.cast(&DataType::String)?.str()?.iter() {
        texts.push(text.unwrap_or_default().trim());
    }
    Ok(TypedColumn::Text(texts))
}

fn build_parquet_error(cause: impl Display) -> Diagnostic {
    Diagnostic::new(format!("the file cannot be read as Parquet: {cause}"))
        .with_hint("Write it again with plain columns of dates, numbers and text.")
}
