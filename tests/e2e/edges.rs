//! Odd input and surroundings.
