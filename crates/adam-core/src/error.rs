//! Command errors, with their exit statuses.

use std::{fmt::Display, process::ExitCode};

use crate::{diagnostic::Diagnostic, progress::Cancelled};

/// Why a command has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The input is invalid, and the user can correct it.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))]
    Input(Vec<Diagnostic>),
    /// The request is well formed, and cannot be granted.
    #[error("{1}")]
    Refused(RefusalKind, Diagnostic),
    /// Something else went wrong, such as the disk or the store.
    #[error("{0}")]
    Failed(Diagnostic),
    #[error("Cancelled.")]
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    NotFound,
    Forbidden,
    Conflict,
    /// The result has no format that the caller accepts.
    NotAcceptable,
    /// A deployed agent failed; the cause is neither the request nor Adam.
    AgentFailed,
}

/// The exit status of a command's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitStatus {
    Success = 0,
    /// The command failed, or a replay differs from its original.
    Failure = 1,
    InvalidInput = 2,
    LimitBreached = 3,
}

impl From<ExitStatus> for ExitCode {
    fn from(status: ExitStatus) -> Self {
        Self::from(status as u8)
    }
}

impl Error {
    pub fn from_cause(message: impl Display, cause: impl Display) -> Self {
        Self::Failed(Diagnostic::new(format!("{message}: {cause}")))
    }

    pub fn get_exit_status(&self) -> ExitStatus {
        match self {
            Self::Refused(RefusalKind::AgentFailed, _) => ExitStatus::Failure,
            Self::Input(_) | Self::Refused(..) => ExitStatus::InvalidInput,
            Self::Failed(_) | Self::Cancelled => ExitStatus::Failure,
        }
    }

    pub fn get_diagnostics(&self) -> &[Diagnostic] {
        match self {
            Self::Input(diagnostics) => diagnostics,
            Self::Refused(_, diagnostic) | Self::Failed(diagnostic) => {
                std::slice::from_ref(diagnostic)
            }
            Self::Cancelled => &[],
        }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Input(vec![diagnostic])
    }
}

impl From<Vec<Diagnostic>> for Error {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self::Input(diagnostics)
    }
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}
