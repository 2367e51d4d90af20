//! The chat driven by keys and events, and drawn on a test screen.

use adam_app::{
    commands::{Command, CommandResult, doctor::DoctorOutput},
    dispatch::CommandReply,
    job::JobEvent,
    services::conversation::ConversationTurn,
};
use adam_core::error::Error;
use adam_render::Block;
use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers};
use ratatui::{Terminal, backend::TestBackend, style::Modifier};

use super::{
    app::{AppRequest, ChatApp},
    completion::{CompletionCandidate, CompletionData},
    draw::draw_frame,
    io_worker::{IoRequest, IoUpdate},
};
use crate::palette::Palette;

struct ChatHarness {
    app: ChatApp,
    terminal: Terminal<TestBackend>,
}

fn build_key_event(modifiers: KeyModifiers, code: KeyCode) -> Input {
    Input::Key(KeyEvent::new(code, modifiers))
}

fn build_key_events(text: &str) -> Vec<Input> {
    text.chars()
        .map(|c| {
            build_key_event(
                KeyModifiers::NONE,
                if c == '\r' {
                    KeyCode::Enter
                } else {
                    KeyCode::Char(c)
                },
            )
        })
        .collect()
}

impl ChatHarness {
    fn new(width: u16, height: u16) -> Self {
        let mut chat = Self {
            app: ChatApp::new(),
            terminal: Terminal::new(TestBackend::new(width, height)).unwrap(),
        };
        let build_candidates =
            |name: &str, detail: &str| vec![CompletionCandidate::new(name, detail)];
        chat.app
            .handle_io_update(IoUpdate::Completions(CompletionData {
                scenarios: build_candidates("pandemic", "Pandemic"),
                variables: build_candidates("日経平均", "Nikkei"),
                destination: Some("nothing leaves this machine".to_owned()),
                ..CompletionData::default()
            }));
        chat.render_screen();
        chat
    }

    /// Sends `text` one key event at a time.
    fn type_text(&mut self, text: &str) -> &mut Self {
        build_key_events(text)
            .into_iter()
            .for_each(|input| self.app.handle_inputs(vec![input]));
        self
    }

    fn press_key(&mut self, code: KeyCode) -> &mut Self {
        self.press_modified_key(KeyModifiers::NONE, code)
    }

    fn press_modified_key(&mut self, modifiers: KeyModifiers, code: KeyCode) -> &mut Self {
        self.app
            .handle_inputs(vec![build_key_event(modifiers, code)]);
        self
    }

    fn finish_job(&mut self, text: String) -> &mut Self {
        self.app
            .handle_job_event(JobEvent::Finished(Ok(CommandReply {
                blocks: vec![Block::Verbatim(text)],
                result: CommandResult::Doctor(Box::new(DoctorOutput {
                    ok: true,
                    checks: Vec::new(),
                })),
            })));
        self
    }

    fn render_screen(&mut self) -> String {
        self.terminal
            .draw(|frame| draw_frame(frame, &mut self.app, Palette::from_environment()))
            .unwrap();
        self.terminal.backend().to_string()
    }

    fn get_cursor_column(&mut self) -> u16 {
        self.render_screen();
        self.terminal.get_cursor_position().unwrap().x
    }

    /// Takes the messages that were submitted to the engine.
    fn take_sent_messages(&mut self) -> Vec<String> {
        let extract_message = |request| match request {
            AppRequest::Start(Command::Ask(args)) => Some(args.sentence.concat()),
            _ => None,
        };
        self.app
            .take_requests()
            .into_iter()
            .filter_map(extract_message)
            .collect()
    }
}

fn build_numbered_lines(lines: usize) -> String {
    (1..=lines).map(|line| format!("line {line}.\n")).collect()
}

#[test]
fn matches_screen_snapshots() {
    let mut chat = ChatHarness::new(80, 24);
    insta::assert_snapshot!("welcome", chat.render_screen());
    insta::assert_snapshot!("help", chat.type_text("?").render_screen());
    insta::assert_snapshot!(
        "completion",
        chat.press_key(KeyCode::Esc)
            .type_text("/run pandemic --")
            .render_screen()
    );
    chat.type_text("sede 1\r/run pandemic\r")
        .app
        .handle_job_event(JobEvent::Progress {
            stage: "Simulating 10,000 paths".into(),
            fraction: Some(0.4),
        });
    insta::assert_snapshot!("error_then_progress", chat.render_screen());
}

#[test]
fn shows_help_for_commands_and_subcommands() {
    for (input, usage) in [
        ("/help /why\r", "Usage: why"),
        ("/help profile save\r", "Usage: profile save"),
    ] {
        let screen = ChatHarness::new(80, 24).type_text(input).render_screen();
        assert!(screen.contains(usage), "{screen}");
    }
}

#[test]
fn sends_bracketed_or_raw_paste_as_one_message() {
    let lines = vec!["x".repeat(63); 32];
    let bracketed = vec![
        Input::Paste(lines.join("\r")),
        build_key_event(KeyModifiers::NONE, KeyCode::Enter),
    ];
    for inputs in [bracketed, build_key_events(&(lines.join("\r") + "\r"))] {
        let mut chat = ChatHarness::new(80, 24);
        chat.app.handle_inputs(inputs);
        assert_eq!(chat.take_sent_messages(), [lines.join("\n")]);
    }
}

#[test]
fn inserts_newline_on_ctrl_j_and_alt_enter() {
    let mut chat = ChatHarness::new(80, 24);
    chat.type_text("a")
        .press_modified_key(KeyModifiers::CONTROL, KeyCode::Char('j'))
        .type_text("b")
        .press_modified_key(KeyModifiers::ALT, KeyCode::Enter);
    assert!(chat.take_sent_messages().is_empty());
    assert_eq!(chat.type_text("c\r").take_sent_messages(), ["a\nb\nc"]);
}

#[test]
fn positions_cursor_after_wide_characters() {
    const INPUT_COLUMN: u16 = 4;
    let mut chat = ChatHarness::new(80, 24);
    assert_eq!(
        chat.type_text("🦢 1\u{202f}000 日").get_cursor_column(),
        INPUT_COLUMN + 11
    );
    assert_eq!(
        chat.press_key(KeyCode::Tab).get_cursor_column(),
        INPUT_COLUMN + 18
    );
    assert_eq!(
        chat.press_modified_key(KeyModifiers::ALT, KeyCode::Char('b'))
            .get_cursor_column(),
        INPUT_COLUMN + 9
    );
    assert_eq!(
        chat.type_text("\r").take_sent_messages(),
        ["🦢 1\u{202f}000 日経平均"]
    );
}

#[test]
fn keeps_partial_output_after_cancellation() {
    let mut chat = ChatHarness::new(80, 24);
    chat.type_text("go\r")
        .app
        .handle_job_event(JobEvent::Notice(vec![Block::new_text("partial output")]));
    assert!(
        chat.press_key(KeyCode::Esc)
            .app
            .take_requests()
            .contains(&AppRequest::Cancel)
    );
    chat.app
        .handle_job_event(JobEvent::Finished(Err(Error::Cancelled)));
    assert!(
        chat.render_screen().contains("partial output")
            && chat.render_screen().contains("Cancelled.")
    );
    assert_eq!(chat.type_text("again\r").take_sent_messages(), ["again"]);
}

#[test]
fn queues_messages_while_job_runs() {
    let mut chat = ChatHarness::new(80, 24);
    assert_eq!(
        chat.type_text("first\rsecond\r").take_sent_messages(),
        ["first"]
    );
    assert_eq!(
        chat.finish_job("done".into()).take_sent_messages(),
        ["second"]
    );
}

#[test]
fn keeps_scroll_position_on_new_output() {
    let mut chat = ChatHarness::new(80, 24);
    chat.type_text("first\r")
        .finish_job(build_numbered_lines(100))
        .type_text("second\r")
        .render_screen();
    let render_body =
        |chat: &mut ChatHarness| chat.render_screen().lines().take(20).collect::<String>();
    let before = render_body(chat.press_key(KeyCode::PageUp));
    chat.app
        .handle_job_event(JobEvent::Notice(vec![Block::new_text("more")]));
    assert_eq!(
        render_body(chat.finish_job(build_numbered_lines(50))),
        before
    );
}

#[test]
fn shows_start_of_long_reply_and_scrolls_past_65535_lines() {
    let mut chat = ChatHarness::new(80, 24);
    let start = chat
        .type_text("go\r")
        .finish_job(build_numbered_lines(70_000))
        .render_screen();
    assert!(
        start.contains("line 1.") && start.contains("more below"),
        "{start}"
    );
    assert!(
        chat.press_modified_key(KeyModifiers::CONTROL, KeyCode::End)
            .render_screen()
            .contains("line 70000.")
    );
    assert!(
        chat.press_key(KeyCode::PageUp)
            .render_screen()
            .contains("line 69963.")
    );
}

#[test]
fn draws_overlays_in_tiny_windows() {
    for (width, height) in [(10, 3), (1, 1), (3, 7), (7, 40)] {
        let mut chat = ChatHarness::new(width, height);
        for keys in ["?", "/", "run --\r", "日本語 and a long line\r", "/run "] {
            assert_eq!(
                chat.type_text(keys)
                    .press_key(KeyCode::PageDown)
                    .render_screen()
                    .lines()
                    .count(),
                usize::from(height)
            );
        }
    }
}

#[test]
fn marks_selection_without_color() {
    let mut chat = ChatHarness::new(80, 24);
    assert!(
        chat.type_text("/ru")
            .press_key(KeyCode::Down)
            .render_screen()
            .contains("› /runs")
    );
    let reversed = chat
        .terminal
        .backend()
        .buffer()
        .content()
        .iter()
        .filter(|cell| cell.modifier.contains(Modifier::REVERSED));
    assert_eq!(
        reversed.map(|cell| cell.symbol()).collect::<String>(),
        "› /runs "
    );
}

#[test]
fn escapes_pasted_control_sequences() {
    let mut chat = ChatHarness::new(80, 24);
    chat.app
        .handle_inputs(vec![Input::Paste("\u{1b}[31mred".into())]);
    assert!(chat.render_screen().contains(r"\u{1b}[31mred"));
}

#[test]
fn restores_history_and_preserves_draft() {
    let mut chat = ChatHarness::new(80, 24);
    chat.app
        .handle_io_update(IoUpdate::History(vec!["newer".into(), "older".into()]));
    assert_eq!(
        chat.type_text("draft")
            .press_key(KeyCode::Up)
            .press_key(KeyCode::Up)
            .app
            .input_editor
            .get_text(),
        "older"
    );
    assert_eq!(
        chat.press_key(KeyCode::Down)
            .press_key(KeyCode::Down)
            .app
            .input_editor
            .get_text(),
        "draft"
    );
}

#[test]
fn prepends_restored_turns_without_saving_them() {
    let mut chat = ChatHarness::new(80, 40);
    chat.type_text("today\r")
        .app
        .handle_io_update(IoUpdate::Restored(vec![ConversationTurn::User(
            "yesterday".into(),
        )]));
    let screen = chat.render_screen();
    assert!(screen.find("yesterday").unwrap() < screen.find("today").unwrap());
    let saved = chat
        .app
        .take_requests()
        .into_iter()
        .filter(|request| matches!(request, AppRequest::Io(IoRequest::RecordTurn(_))));
    assert_eq!(saved.count(), 1);
}
