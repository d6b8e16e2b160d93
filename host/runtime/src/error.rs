//! What can go wrong in loading and in evaluating.

use std::fmt;

use crate::{Denial, Json, status};

/// Why a call of a [`crate::Sartor`] gave no result. An input that gets one must not be passed on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The policies do not load.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The input is not what the call takes. The text says why.
    #[error("the input cannot be used: {0}")]
    Input(String),
    /// The input is too large.
    #[error("the input is over the limit of {limit} bytes")]
    TooLarge {
        /// In bytes.
        limit: usize,
    },
    /// A policy refuses an object.
    #[error("{object}: policy {policy}: {denial}")]
    Denied {
        /// The policy's name.
        policy: String,
        /// As `Deployment shop/web`.
        object: String,
        /// Why.
        denial: Denial,
    },
    /// A module crashed, ran past a limit, or could not apply its policy.
    #[error(transparent)]
    Failed(#[from] Failure),
    /// An AdmissionReview was given to policies that are not prepared for any.
    #[error("the policies were loaded without the option `admission`")]
    NoAdmission,
    /// The system refused a thread or memory.
    #[error(transparent)]
    System(#[from] std::io::Error),
}

impl Error {
    /// The HTTP status for a proxy to answer with.
    pub fn http_status(&self) -> u16 {
        match self {
            Self::Input(_) => 400,
            Self::TooLarge { .. } => 413,
            Self::Denied { denial, .. } => denial.code,
            Self::Load(_) | Self::Failed(_) | Self::NoAdmission | Self::System(_) => 500,
        }
    }

    /// The body for that answer: a Kubernetes Status.
    pub fn status(&self) -> Json {
        status::failure(self.http_status(), &self.to_string())
    }
}

/// A line of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The file, as the user named it.
    pub file: String,
    /// The line, counted from 1; 0 for the file as a whole.
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 { f.write_str(&self.file) } else { write!(f, "{}:{}", self.file, self.line) }
    }
}

/// Something wrong at one place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{place}: {message}")]
pub struct Problem {
    /// Where.
    pub place: Place,
    /// What, and the remedy.
    pub message: String,
}

impl Problem {
    /// A problem at a line of a file, or with all of it if the line is 0.
    pub fn new(file: impl Into<String>, line: usize, message: impl fmt::Display) -> Self {
        Self { place: Place { file: file.into(), line }, message: message.to_string() }
    }
}

/// Every reason why policies could not be loaded or prepared.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct LoadError(pub Vec<Problem>);

impl From<Problem> for LoadError {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl LoadError {
    /// All the values, or all the problems.
    pub(crate) fn gather<T>(results: impl IntoIterator<Item = Result<T, Problem>>) -> Result<Vec<T>, Self> {
        let mut problems = Vec::new();
        let values =
            results.into_iter().filter_map(|result| result.map_err(|problem| problems.push(problem)).ok());
        let values = values.collect();
        if problems.is_empty() { Ok(values) } else { Err(Self(problems)) }
    }
}

/// A policy that could not be applied to an object.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("policy {policy}: {message}")]
pub struct Failure {
    /// The policy's name.
    pub policy: String,
    /// Its position in the set.
    pub position: usize,
    /// What happened, and the remedy.
    pub message: String,
    /// Whether the module was stopped at the time limit.
    pub timed_out: bool,
}
