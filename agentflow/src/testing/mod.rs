//! Tools for testing back ends, and for testing graphs against storage that misbehaves.

pub mod conformance;
mod faulty;

pub use faulty::{Call, Faulty, Gate, Method, When};
