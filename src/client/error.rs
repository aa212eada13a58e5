//! Why a notice got no reply, and whether another try may get one.

use reqwest::StatusCode;
use std::{fmt, io};

/// A `url` here has no password and no query.
#[derive(Debug, PartialEq)]
pub enum Error {
    /// The system has no certificates to check an `https` address against.
    NoCertificates {
        cause: String,
    },
    Untrusted {
        url: String,
        cause: String,
    },
    /// There is no connection, or it broke.
    Unreachable {
        url: String,
        cause: String,
    },
    OutOfTime {
        url: String,
    },
    /// The replica ended a wait, and asks for the notice again.
    Stopping {
        message: String,
    },
    /// `origin` is the file or variable that the key came from.
    WrongKey {
        message: String,
        origin: String,
    },
    Refused {
        status: StatusCode,
        message: String,
    },
    /// Something else than fluxhook answered.
    Stranger {
        url: String,
        status: StatusCode,
    },
}

impl Error {
    pub(super) fn is_worth_retrying(&self) -> bool {
        match self {
            Self::Unreachable { .. } | Self::OutOfTime { .. } | Self::Stopping { .. } => true,
            // 502 and 504 are how a proxy reports a broken connection.
            Self::Refused { status, .. } | Self::Stranger { status, .. } => {
                matches!(status.as_u16(), 502..=504)
            }
            Self::NoCertificates { .. } | Self::Untrusted { .. } | Self::WrongKey { .. } => false,
        }
    }

    /// Whether the bridge found fault with what the notice says.
    pub fn is_bad_notice(&self) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == StatusCode::BAD_REQUEST)
    }

    pub(super) fn of_connection(url: String, error: &reqwest::Error) -> Self {
        let cause = crate::support::text::root_cause(error);
        match tls_error(error) {
            Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented) => {
                Self::Untrusted { url, cause }
            }
            _ => Self::Unreachable { url, cause },
        }
    }
}

fn tls_error<'e>(error: &'e (dyn std::error::Error + 'static)) -> Option<&'e rustls::Error> {
    if let Some(found) = error.downcast_ref() {
        return Some(found);
    }
    // The `source` of an I/O error skips the error that it wraps.
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => tls_error(wrapper.get_ref()?),
        None => tls_error(error.source()?),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCertificates { cause } => {
                write!(f, "no CA certificates (set SSL_CERT_FILE): {cause}")
            }
            Self::Untrusted { url, cause } => write!(f, "cannot trust {url}: {cause}"),
            Self::Unreachable { url, cause } => write!(f, "cannot reach {url}: {cause}"),
            Self::OutOfTime { url } => write!(f, "no answer from {url} in time"),
            Self::Stopping { message } => f.write_str(message),
            Self::WrongKey { message, origin } => {
                write!(f, "refused (401): {message} (signed with {origin})")
            }
            Self::Refused { status, message } => {
                write!(f, "refused ({}): {message}", status.as_u16())
            }
            Self::Stranger { url, status } => {
                write!(f, "{url} answered {status}, and not as fluxhook does")
            }
        }
    }
}

impl std::error::Error for Error {}
