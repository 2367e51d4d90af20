use adam_model::causal::formats;

use super::*;

const GRAPH: &str = r#"digraph {
    Oil -> Prices [impact=0.5, lag="3M", confidence=0.9, source="A survey"];
    Wages -> Prices [impact=0.2];
    Prices -> Rates [impact=1.5];
    Rates -> Shares [impact=-4];
    Oil -> Shares [impact=0.1];
}"#;

fn open_explorer(graph: &str, variable: &str) -> Explorer {
    let model = formats::parse_document("g.dot", graph)
        .unwrap()
        .build_model()
        .unwrap();
    let data = ExplorerView {
        name: "g".to_owned(),
        title: "g".to_owned(),
        moves: vec![None; model.variables.len()],
        model,
        run: None,
        causal_paths: Vec::new(),
        models: vec!["other".to_owned()],
    };
    let variable = variable.split(' ').map(String::from).collect();
    Explorer::new(
        data,
        &ExploreArgs {
            variable,
            ..ExploreArgs::default()
        },
    )
    .unwrap()
}

impl Explorer {
    /// Sends `keys`, where arrow characters denote arrow keys, and returns the last key's action.
    fn press_keys(&mut self, keys: &str) -> Option<ExplorerAction> {
        let to_key_code = |key| match key {
            '←' => KeyCode::Left,
            '→' => KeyCode::Right,
            '↓' => KeyCode::Down,
            '\r' => KeyCode::Enter,
            '\x1b' => KeyCode::Esc,
            letter => KeyCode::Char(letter),
        };
        keys.chars()
            .fold(None, |_, key| self.handle_key(to_key_code(key).into(), &[]))
    }

    fn render_text(&mut self) -> String {
        self.render_lines(76, 18)
            .iter()
            .map(|line| line.to_plain_text().trim_end().to_owned() + "\n")
            .collect()
    }

    fn get_breadcrumb(&mut self) -> String {
        self.render_lines(76, 18)[0].to_plain_text()
    }
}

#[test]
fn renders_variable_between_causes_and_effects() {
    insta::assert_snapshot!(open_explorer(GRAPH, "prices").render_text());
}

#[test]
fn navigates_with_arrow_and_back_keys() {
    let mut explorer = open_explorer(GRAPH, "prices");
    explorer.press_keys("→→→");
    assert_eq!(explorer.get_breadcrumb(), "Prices › Rates › Shares");
    explorer.press_keys("bb/wag\r");
    assert_eq!(explorer.get_breadcrumb(), "Prices › Wages");
    assert_eq!(explorer.press_keys("\x1b"), Some(ExplorerAction::Close));
}

#[test]
fn selects_on_click_and_navigates_on_second_click() {
    let mut explorer = open_explorer(GRAPH, "prices");
    let row = explorer
        .render_text()
        .lines()
        .position(|line| line.contains("Wages"))
        .unwrap();
    explorer.handle_click(row, 20);
    assert!(explorer.render_text().contains("› Wages"));
    explorer.handle_click(row, 20);
    assert_eq!(explorer.get_breadcrumb(), "Prices › Wages");
}

#[test]
fn reports_causal_paths_with_opposite_signs() {
    let mut explorer = open_explorer(GRAPH, "shares");
    explorer.press_keys("coil\r");
    insta::assert_snapshot!(explorer.render_text());
}

#[test]
fn prefills_edit_command_with_quoted_names() {
    let mut explorer = open_explorer(r#"digraph { "a; b" -> "credit spread" }"#, "credit spread");
    assert_eq!(
        explorer.press_keys("x"),
        Some(ExplorerAction::Prefill(
            "/kg unlink 'a; b' 'credit spread' --model g ".to_owned()
        ))
    );
}

#[test]
fn scrolls_long_list_and_renders_at_any_size() {
    let leaves: String = (0..500)
        .map(|leaf| format!("hub -> 葉{leaf:03};"))
        .collect();
    let mut explorer = open_explorer(&format!("digraph {{ {leaves} }}"), "hub");
    explorer.press_keys(&"↓".repeat(600));
    assert!(explorer.render_text().contains("› 葉499"));
    for keys in ["", "c", "4", "\r", "b", "m"] {
        explorer.press_keys(keys);
        for (width, height) in [(0, 0), (1, 1), (6, 1), (21, 3), (30, 9), (300, 100)] {
            explorer.render_lines(width, height);
        }
    }
}
