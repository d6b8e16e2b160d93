//! `sartor serve`, over real TLS and against a real control plane.

mod chart;
mod cluster;
mod control_plane;
mod faults;
mod reviews;
pub mod server;
mod swaps;
