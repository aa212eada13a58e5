//! Why a request was turned away.

#[derive(Debug)]
pub struct Refusal {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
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
    pub const ALL: [Self; 8] = [
        Self::Malformed,
        Self::Unauthorized,
        Self::Forbidden,
        Self::NotFound,
        Self::WrongMethod,
        Self::TooSlow,
        Self::TooLarge,
        Self::Unavailable,
    ];

    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal {
            cause: self,
            message: message.into(),
        }
    }

    /// The HTTP status, and the word for it in metrics and history.
    pub fn describe(self) -> (u16, &'static str) {
        match self {
            Self::Malformed => (400, "malformed"),
            Self::Unauthorized => (401, "unauthorized"),
            Self::Forbidden => (403, "forbidden"),
            Self::NotFound => (404, "not-found"),
            Self::WrongMethod => (405, "wrong-method"),
            Self::TooSlow => (408, "too-slow"),
            Self::TooLarge => (413, "too-large"),
            Self::Unavailable => (503, "unavailable"),
        }
    }
}
