//! Workspaces written by earlier versions, which every later version must open without data loss.

use adam_app::services::{
    conversation::{get_current_conversation, load_turns},
    tokens::authenticate_token,
};

use super::*;

fn unpack_fixture(archive: &Path) -> (TestWorkspace, Value) {
    let workspace = TestWorkspace::new();
    let file = fs::File::open(archive).unwrap();
    let mut tar = tar::Archive::new(flate2::read::GzDecoder::new(file));
    tar.unpack(workspace.resolve_path("")).unwrap();
    let expected = serde_json::from_str(&workspace.read_file("expected.json")).unwrap();
    (workspace, expected)
}

fn assert_workspace_intact(workspace: &TestWorkspace, expected: &Value) {
    for (command, expected_fields) in expected["answers"].as_object().unwrap() {
        let answer = workspace.run_json(command);
        for (pointer, expected_value) in expected_fields.as_object().unwrap() {
            assert_eq!(
                answer.pointer(pointer),
                Some(expected_value),
                "{command}: {pointer}"
            );
        }
    }
    let engine = workspace.open_engine();
    let turns = load_turns(
        &engine,
        &get_current_conversation(&engine).unwrap().unwrap(),
    );
    let user_message = expected["said"].as_str().unwrap().to_owned();
    assert!(
        matches!(&turns.unwrap()[..], [first, ConversationTurn::Adam(_), ..] if *first == ConversationTurn::User(user_message))
    );
    let bearer = authenticate_token(&engine, expected["token"].as_str().unwrap());
    assert!(bearer.unwrap().is_some());
    workspace.write_file("ports.geojson", expected["ports"].as_str().unwrap());
    workspace.run_text("kg diff --model builtin");
    assert_eq!(
        workspace.collect_field("model list", "status"),
        ["current", "pending_review"]
    );
    workspace.run_text("doctor");
}

#[test]
fn opens_backs_up_and_modifies_every_fixture_workspace() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let mut archives = Vec::from_iter(read_files(&directory).into_keys());
    archives.retain(|name| name.extension().is_some_and(|extension| extension == "gz"));
    assert!(!archives.is_empty());
    for archive in archives {
        let (workspace, expected) = unpack_fixture(&directory.join(archive));
        assert_workspace_intact(&workspace, &expected);
        workspace.run_text("backup b.tar");
        workspace.run_text("restore b.tar");
        assert_workspace_intact(&workspace, &expected);
        assert_eq!(workspace.run_json("data show ports.geojson")["rows"], 1);
        for command in [
            RUN,
            "kg undo --model builtin",
            "model approve v2",
            "token revoke desk",
            "audit verify",
        ] {
            workspace.run_text(command);
        }
    }
}
