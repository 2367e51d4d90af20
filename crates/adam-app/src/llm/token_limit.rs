//! The `max_tokens` of a request, which covers the model's reasoning as well as its answer.
//!
//! No API reports whether a model reasons. A local server gets the reasoning allowance from the
//! first request, because it has no cost there. A hosted server gets it only after a reply needs
//! it, because hosts count `max_tokens` against rate limits and credit even if it is unused.

use super::LlmSettings;

const REASONING_TOKENS: usize = 16_000;
/// An allowance that is halved to less than this becomes zero.
const MIN_REASONING_TOKENS: usize = 1_000;
/// An upper bound on the length of almost every token.
const MAX_BYTES_PER_TOKEN: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct TokenLimit {
    answer_tokens: usize,
    reasoning_tokens: usize,
    basis: AllowanceBasis,
}

/// Why `reasoning_tokens` has its value.
#[derive(Clone, Copy, Debug, PartialEq)]
enum AllowanceBasis {
    /// The server has given no evidence.
    Assumed,
    /// The model has shown that it needs the allowance.
    Required,
    /// The server has rejected a higher limit.
    Capped,
}

impl TokenLimit {
    pub fn new(settings: &LlmSettings) -> Self {
        Self {
            answer_tokens: settings.get_reply_token_budget(),
            reasoning_tokens: if settings.is_local() {
                REASONING_TOKENS
            } else {
                0
            },
            basis: AllowanceBasis::Assumed,
        }
    }

    pub fn get_max_tokens(self) -> usize {
        self.answer_tokens + self.reasoning_tokens
    }

    /// Returns the answer length at which the client aborts, because a server may ignore
    /// `max_tokens`.
    pub fn get_max_answer_bytes(self) -> usize {
        MAX_BYTES_PER_TOKEN
            * match self.basis {
                AllowanceBasis::Required => self.get_max_tokens(),
                AllowanceBasis::Assumed | AllowanceBasis::Capped => self.answer_tokens,
            }
    }

    /// Grants the full allowance unless the server has capped it. Returns whether the limit rose.
    pub fn grant_allowance(&mut self) -> bool {
        if self.basis == AllowanceBasis::Capped {
            return false;
        }
        self.basis = AllowanceBasis::Required;
        std::mem::replace(&mut self.reasoning_tokens, REASONING_TOKENS) < REASONING_TOKENS
    }

    /// Halves an allowance that the server rejected as too large. Returns whether the limit fell.
    pub fn halve_allowance(&mut self) -> bool {
        let rejected_tokens = self.reasoning_tokens;
        self.reasoning_tokens = match rejected_tokens / 2 {
            ..MIN_REASONING_TOKENS => 0,
            half => half,
        };
        self.basis = AllowanceBasis::Capped;
        rejected_tokens > 0
    }

    /// Removes an assumed allowance. A local server that reports a rate limit is a proxy for a
    /// hosted one.
    pub fn revoke_assumed_allowance(&mut self) {
        if self.basis == AllowanceBasis::Assumed {
            self.reasoning_tokens = 0;
        }
    }
}
