//! Adam's front ends: the command line, the terminal chat, HTTP and MCP.
//!
//! `docs/architecture.md` describes the crates that they are built on.

pub mod cli;
mod editor;
pub mod http;
pub mod mcp;
mod palette;
pub mod tui;
