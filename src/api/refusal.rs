//! Why a request was turned away.

use strum::{IntoStaticStr, VariantArray};

#[derive(Debug)]
pub struct Refusal {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    Malformed,
    Unauthorized,
    Forbidden,
    NotFound,
    WrongMethod,
    TooSlow,
    TooLarge,
    Unavailable,
}

impl Cause {
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal {
            cause: self,
            message: message.into(),
        }
    }

    /// The word for it in the metrics and the history.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
