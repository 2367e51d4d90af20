//! Content negotiation by the `Accept` header (RFC 9110, section 12.5.1).

use std::cmp::Reverse;

use axum::http::{HeaderMap, header};
use mediatype::{MediaType, MediaTypeList, ReadParams, names};

/// The media ranges of a request, in the order given.
pub struct AcceptHeader<'a>(Vec<MediaRange<'a>>);

struct MediaRange<'a> {
    media_type: MediaType<'a>,
    /// The q value, in thousandths.
    quality: u16,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RangeSpecificity {
    AnyType,
    AnySubtype,
    Exact,
}

/// How much a client prefers a media type. The fields are compared in order, and greater is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MediaPreference {
    quality: u16,
    specificity: RangeSpecificity,
    is_default: bool,
    range_index: Reverse<usize>,
}

impl<'a> MediaRange<'a> {
    fn parse(media_type: MediaType<'a>) -> Option<Self> {
        let quality: f32 = match media_type.get_param(names::Q) {
            Some(value) => value.as_str().parse().ok()?,
            None => 1.0,
        };
        (0.0..=1.0).contains(&quality).then(|| Self {
            media_type,
            quality: (quality * 1e3).round() as u16,
        })
    }

    /// `None` if the range does not include `offer`. Parameters such as `charset` are disregarded.
    fn match_offer(&self, offer: &MediaType) -> Option<RangeSpecificity> {
        let range = &self.media_type;
        if range.ty == names::_STAR {
            Some(RangeSpecificity::AnyType)
        } else if range.subty == names::_STAR {
            (range.ty == offer.ty).then_some(RangeSpecificity::AnySubtype)
        } else {
            (range.essence() == offer.essence()).then_some(RangeSpecificity::Exact)
        }
    }
}

impl<'a> AcceptHeader<'a> {
    /// Skips malformed ranges, such as the bare `*` that Java's HTTP client sends.
    pub fn parse(headers: &'a HeaderMap) -> Self {
        let lines = headers.get_all(header::ACCEPT).iter();
        let ranges = lines
            .filter_map(|line| line.to_str().ok())
            .flat_map(MediaTypeList::new)
            .filter_map(|media_type| MediaRange::parse(media_type.ok()?));
        Self(ranges.collect())
    }

    /// The index of the preferred media type in `offers`, or `None` if none is acceptable. The
    /// first offer is the default, which is selected if there are no ranges, and wins a tie.
    pub fn select_offer<'o>(&self, offers: impl IntoIterator<Item = &'o str>) -> Option<usize> {
        if self.0.is_empty() {
            return Some(0);
        }
        let ranked = offers.into_iter().enumerate().filter_map(|(index, offer)| {
            let preference = self.rank_offer(&MediaType::parse(offer).ok()?, index == 0)?;
            Some((preference, Reverse(index)))
        });
        ranked.max().map(|(_, Reverse(index))| index)
    }

    /// The most specific range that includes `offer` sets its quality, and `q=0` excludes it.
    fn rank_offer(&self, offer: &MediaType, is_default: bool) -> Option<MediaPreference> {
        let preferences = self.0.iter().enumerate().filter_map(|(index, range)| {
            Some(MediaPreference {
                quality: range.quality,
                specificity: range.match_offer(offer)?,
                is_default,
                range_index: Reverse(index),
            })
        });
        preferences
            .max_by_key(|preference| (preference.specificity, preference.quality))
            .filter(|preference| preference.quality > 0)
    }
}
