use std::fmt;

/// The result of a handler.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// The reason for sending a record or timer to the `errors` port.
///
/// Anything that can be displayed converts to it, so `?` works on text and on any error.
pub struct Error(pub(crate) String);

impl Error {
    /// The reason as text.
    pub fn message(&self) -> &str {
        &self.0
    }
}

impl<T: fmt::Display> From<T> for Error {
    fn from(reason: T) -> Self {
        Error(reason.to_string())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Joins the parts of a message with less code than formatting would take.
#[cold]
#[inline(never)]
pub(crate) fn join(parts: &[&str]) -> String {
    parts.iter().copied().collect()
}
