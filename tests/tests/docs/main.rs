//! The manual's code, which `build.rs` gathers.
#![allow(dead_code, reason = "a page shows functions that only its reader would call")]

mod layers;

include!(concat!(env!("OUT_DIR"), "/pages.rs"));
