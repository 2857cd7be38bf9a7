use crate::codec::CodecError;
use std::{error::Error, fmt};

/// What went wrong in a reducer.
#[derive(Debug)]
pub enum Problem {
    WrittenTwice { first_by: usize },
    Overflow,
    Refused(Box<dyn Error + Send + Sync>),
    Unstorable(CodecError),
}

/// Why an update could not be folded into a field.
#[derive(Debug)]
pub struct FoldError(pub(crate) Box<FoldFailure>);

#[derive(Debug)]
pub(crate) struct FoldFailure {
    pub field: &'static str,
    pub by: usize,
    pub problem: Problem,
}

impl FoldError {
    /// The field's name.
    pub fn field(&self) -> &'static str {
        self.0.field
    }
}

impl fmt::Display for FoldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = self.0.field;
        match &self.0.problem {
            Problem::WrittenTwice { .. } => {
                write!(f, "`{field}` was overwritten twice in one step")
            }
            Problem::Overflow => write!(f, "the sum in `{field}` overflowed"),
            Problem::Refused(cause) => write!(f, "the reducer of `{field}` failed: {cause}"),
            Problem::Unstorable(cause) => write!(f, "`{field}` cannot be stored: {cause}"),
        }
    }
}

impl Error for FoldError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0.problem {
            Problem::Refused(cause) => Some(&**cause),
            _ => None,
        }
    }
}
