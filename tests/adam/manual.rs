//! `docs/adam.1` is the output of `adam man`.

use crate::harness::{TestWorkspace, assert_contains_all};

#[test]
fn matches_committed_man_page() {
    let page = TestWorkspace::new().run_text("man");
    assert_contains_all(
        &page,
        &[
            ".TH adam 1",
            ".SS adam kg query",
            r"\-\-keep\-paths",
            ".SH EXIT STATUS",
        ],
    );
    assert!(
        page == include_str!("../../docs/adam.1"),
        "run `adam man > docs/adam.1`"
    );
}
