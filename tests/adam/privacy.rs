//! Where the contents of the user's files may go: to a language model, to a token, or into a copy.

mod language_model;
mod samples;
mod tokens;

use serde_json::json;

use crate::{harness::*, mock_server::*};

/// In the keys and values of every confidential file, in some letter case.
const MARKER: &str = "zeppelin";
const HOLDINGS_JSON: &str = r#"[{"zeppelin_id": "Zeppelin lease", "value": 7319}, {"zeppelin_id": "Zeppelin hangar", "value": 12}]"#;
const HOLDINGS_CSV: &str = "name,variable,value\nCarriers,Airlines,1000\nZeppelin lease,,500\n";

#[track_caller]
fn assert_no_marker(text: &str) {
    assert!(
        !text.to_lowercase().contains(MARKER),
        "{MARKER} is in:\n{text}"
    );
}

/// Fails to read the file three times, and returns the ID of the resulting proposal for a reader.
fn propose_reader(workspace: &TestWorkspace, name: &str, contents: &str) -> String {
    workspace.write_file(name, contents);
    for _ in 0..3 {
        workspace.expect_input_error(&format!("data show {name}"));
    }
    workspace
        .collect_field("proposals list", "proposalID")
        .pop()
        .unwrap()
}
