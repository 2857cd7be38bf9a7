//! The back ends, each against the real thing. Those that need a server need the feature `servers`.

#[cfg(unix)]
mod errands;
mod faulty;
#[cfg(unix)]
mod files;
#[cfg(feature = "servers")]
mod leases;
#[cfg(unix)]
mod local;
mod memory;
#[cfg(unix)]
mod migration;
#[cfg(feature = "servers")]
mod networked;
#[cfg(feature = "servers")]
mod postgres;
#[cfg(unix)]
mod processes;
mod records;
#[cfg(feature = "servers")]
mod redis;
#[cfg(unix)]
mod runner;
#[cfg(feature = "servers")]
mod s3;
#[cfg(unix)]
mod sqlite;
#[cfg(feature = "servers")]
mod store;
mod watches;
