//! Drives the real `adam` in temporary workspaces. This is one binary, since linking is slow.
#![allow(clippy::unwrap_used)]

mod agents;
mod api;
mod audit;
mod bad_input;
mod batch;
mod chat;
mod faults;
mod graph;
mod grounding;
mod harness;
mod hedge;
mod incidents;
mod lake;
mod layers;
mod learning;
mod lifecycle;
mod limits;
mod manual;
mod mcp;
mod model;
mod proposal;
mod readers;
mod real_data;
mod replay;
mod reports;
mod reverse;
mod running;
mod sandbox;
mod sentences;
mod server;
mod shards;
mod sharing;
mod sweep;
mod what_if;
mod why;
