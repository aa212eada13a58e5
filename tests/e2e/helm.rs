//! Helm releases and their charts, on the real controllers.
