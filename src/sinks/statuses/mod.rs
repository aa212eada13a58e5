//! One status on each commit, in the forge that hosts it.
