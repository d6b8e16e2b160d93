//! Writing, publishing, signing and rolling back modules, with a real registry, oras and cosign.

mod authoring;
mod faults;
mod registry;
mod serving;
mod signatures;
mod transfers;
