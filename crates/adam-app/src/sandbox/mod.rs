//! Runs untrusted work in a child process that can be killed.
//!
//! This covers agents' Python code and users' SPARQL queries; the query engine ignores cancellation
//! inside a cross product.

mod agent;
mod child;
mod container;
mod dataset;
mod egress;
pub mod python;
pub mod query;
mod sparql;

pub use self::{
    agent::{AgentCallError, CodeLocation, Sandbox, SandboxHost},
    egress::{EndpointRequest, call_endpoint},
    sparql::{SparqlQuery, SparqlResponse},
};
