//! Beside the released 0.1.0.
