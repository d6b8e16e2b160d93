//! Drives the real binary, with real components, in scratch folders.

mod bad_input;
mod conformance;
mod controller;
mod corpus;
mod docs;
mod embedding;
mod files;
mod gateway;
mod idempotence;
mod integrations;
mod limits;
mod lists;
mod modules;
mod policies;
mod review;
mod shipping;
mod support;
mod webhook;
mod yaml;
