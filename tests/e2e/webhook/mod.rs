//! `sartor serve`, over real TLS and against a real control plane.

mod chart;
mod cluster;
mod faults;
mod reviews;
mod swaps;
