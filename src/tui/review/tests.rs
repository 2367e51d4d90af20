use adam_app::views::proposal::ReviewPage;
use adam_core::diagnostic::Diagnostic;

use super::*;

/// Builds a queue from (ID, status) rows.
fn build_queue(rows: &[(&str, &str)], focus: &str) -> ReviewQueue {
    let build_item = |&(id, status): &(&str, &str)| ReviewItem {
        command: "actions".to_owned(),
        id: id.to_owned(),
        title: id.to_uppercase(),
        status: status.to_owned(),
        awaits_decision: status == "open",
    };
    let items: Vec<ReviewItem> = rows.iter().map(build_item).collect();
    let build_case = |item: &ReviewItem| ReviewDetail {
        item: item.clone(),
        hash: focus.repeat(16),
        question: format!("doing {focus}"),
        status_text: format!("It is {}.", item.status),
        pages: vec![ReviewPage::new("Action", Vec::new())],
        initial_page: "",
        objection: None,
    };
    ReviewQueue {
        pending_count: 0,
        selected: items.iter().find(|item| item.id == focus).map(build_case),
        items,
    }
}

impl ReviewPane {
    fn render_text(&mut self) -> String {
        self.render_lines(70, 25)
            .iter()
            .map(|line| line.to_plain_text() + "\n")
            .collect()
    }

    /// Approves the selected case and returns the submitted command.
    fn approve_case(&mut self) -> String {
        for letter in "aapprove".chars() {
            self.handle_key(KeyCode::Char(letter).into());
        }
        match self.handle_key(KeyCode::Enter.into()) {
            Some(PaneAction::Send(command)) => command,
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn keeps_row_order_across_queue_changes() {
    let mut pane = ReviewPane::from_queue(build_queue(
        &[("a", "open"), ("b", "open"), ("c", "open")],
        "b",
    ));
    let command = pane.approve_case();
    assert_eq!(command, "/actions approve b --hash bbbbbbbbbbbbbbbb");
    assert_eq!(
        pane.handle_command_result(&command, None),
        Some(PaneAction::Load(Some("b".to_owned())))
    );
    pane.handle_load_result(Ok(build_queue(
        &[("b", "done"), ("n", "open"), ("c", "open")],
        "b",
    )));
    let text = pane.render_text();
    assert!(
        text.starts_with("  A  closed  a\n› B  done  b\n  C  open  c\n  N  open  n\n"),
        "{text}"
    );
    assert!(
        text.ends_with("✓ You approved doing b.\nIt is done.\n"),
        "{text}"
    );

    assert_eq!(
        pane.handle_key(KeyCode::Down.into()),
        Some(PaneAction::Load(Some("c".to_owned())))
    );
    pane.handle_load_result(Ok(build_queue(&[("n", "open"), ("c", "open")], "c")));
    assert!(pane.render_text().contains("  B  done  b\n› C  open  c\n"));
}

#[test]
fn keeps_decision_error_across_reload() {
    let mut pane = ReviewPane::from_queue(build_queue(&[("a", "open")], "a"));
    let command = pane.approve_case();
    pane.handle_command_result(&command, Some(&Diagnostic::new("it has changed").into()));
    let mut changed = build_queue(&[("a", "open")], "a");
    changed.selected.as_mut().unwrap().hash = "z".repeat(16);
    pane.handle_load_result(Ok(changed));
    let text = pane.render_text();
    assert!(
        text.contains("it has changed") && !text.contains("You approved"),
        "{text}"
    );
}

#[test]
fn reports_failed_load_and_starts_next_load() {
    let mut pane = ReviewPane::from_queue(build_queue(&[("a", "open")], "a"));
    assert!(pane.request_reload().is_some() && pane.request_reload().is_none());
    assert!(
        pane.handle_load_result(Err(Diagnostic::new("the store is busy").into()))
            .is_some()
    );
    assert!(pane.render_text().contains("the store is busy"));
}

#[test]
fn requires_override_reason_for_objection() {
    let submit_input = |input: &str| {
        let mut queue = build_queue(&[("a", "open")], "a");
        queue.selected.as_mut().unwrap().objection = Some("Report r1 was rejected".to_owned());
        let mut pane = ReviewPane::from_queue(queue);
        assert!(pane.render_text().contains("Report r1 was rejected."));
        for character in format!("a{input}").chars() {
            pane.handle_key(KeyCode::Char(character).into());
        }
        assert!(pane.render_text().contains("Type override and a reason"));
        pane.handle_key(KeyCode::Enter.into())
    };
    for input in ["approve", "override", "override  ", "approve anyway"] {
        assert_eq!(submit_input(input), None, "{input}");
    }
    let expected = "/actions approve a --hash aaaaaaaaaaaaaaaa --override '--reason=stale data'";
    assert_eq!(
        submit_input("override stale data"),
        Some(PaneAction::Send(expected.to_owned()))
    );
}
