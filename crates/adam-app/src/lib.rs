//! Commands, and the services, agents and language model client that they use.

pub mod agents;
pub mod commands;
mod context;
pub mod dispatch;
pub mod engine;
pub mod http_client;
pub mod intent_parser;
pub mod job;
pub mod llm;
pub mod options;
pub mod sandbox;
pub mod services;
mod store_keys;
pub mod tools;
pub mod views;
pub mod what_if;
