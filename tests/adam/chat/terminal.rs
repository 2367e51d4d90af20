//! Very small and light-background terminals, and a panic in the chat.

use super::*;

impl ChatSession {
    fn resize_window(&mut self, rows: u16, columns: u16) -> &mut Self {
        let size = Winsize {
            ws_row: rows,
            ws_col: columns,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        termios::tcsetwinsize(&self.pty_slave, size).unwrap();
        self.send_signal(Signal::WINCH);
        self
    }
}

/// Re-executes itself on a pseudo-terminal, where it opens the screen and panics at the first key.
#[test]
fn restores_terminal_on_panic() {
    const CHILD_ENV_VAR: &str = "ADAM_TEST_PANIC";
    if std::env::var_os(CHILD_ENV_VAR).is_some() {
        let chat = std::thread::Builder::new()
            .name("main".to_owned())
            .spawn(|| {
                let _screen = adam::tui::TerminalScreen::new(true).unwrap();
                std::io::stdin().read_exact(&mut [0]).unwrap();
                panic!("on purpose");
            });
        return chat.unwrap().join().unwrap();
    }
    let mut chat = ChatSession::spawn_on_pty(
        Command::new(std::env::current_exe().unwrap())
            .args(["restores_terminal_on_panic", "--nocapture"])
            .envs([(CHILD_ENV_VAR, "1"), ("RUST_BACKTRACE", "0")]),
    );
    chat.wait_for_screen(|screen| screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None)
        .send_keys("x")
        .expect_text("FAILED")
        .expect_text("on purpose")
        .expect_terminal_restored();
}

#[test]
fn renders_every_pane_in_10_by_3_window() {
    let workspace = TestWorkspace::new();
    workspace.submit_proposal(&build_proposal("FirstAgent"));
    for (keys, expected) in [
        ("?", "Esc closes"),
        ("/ch", "Tab completes"),
        ("/explore VIX\r", " cause"),
        ("/review\r", "FirstAgent"),
    ] {
        let mut chat = ChatSession::open_session(&workspace, &[]);
        chat.send_keys(keys)
            .expect_text(expected)
            .resize_window(3, 10);
        let is_small = |screen: &vt100::Screen| {
            screen
                .contents()
                .trim_end()
                .lines()
                .all(|line| line.trim_end().chars().count() <= 10)
        };
        chat.wait_for_screen(is_small)
            .resize_window(24, 80)
            .expect_text(expected);
    }
}

/// Returns the WCAG relative luminance of xterm colour `index`. Indices 0 to 15 depend on the theme
/// and are not supported.
fn compute_luminance(index: u8) -> f64 {
    let channels = match index {
        232.. => [8 + 10 * (index - 232); 3],
        _ => [36, 6, 1].map(|divisor| {
            [0, 95, 135, 175, 215, 255][usize::from(index.checked_sub(16).unwrap() / divisor % 6)]
        }),
    };
    let [red, green, blue] = channels.map(|channel| match f64::from(channel) / 255.0 {
        dark @ ..0.04 => dark / 12.92,
        light => ((light + 0.055) / 1.055).powf(2.4),
    });
    0.2126 * red + 0.7152 * green + 0.0722 * blue
}

#[test]
fn keeps_colour_contrast_on_white_and_black() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "wild.yaml",
        SCENARIO.replace("absolute_value", "percentage_change"),
    );
    let mut chat = ChatSession::open_session(&workspace, &[]);
    let mut colours = std::collections::BTreeSet::new();
    let run = format!("/{RUN}\r");
    for (keys, expected) in [
        ("/show nothing\r", "no run"),
        ("/check wild.yaml --world w.ttl\r", "a rise of"),
        (&run, "stressed"),
        ("/ch", "Tab completes"),
    ] {
        let screen = chat.send_keys(keys).expect_text(expected).emulator.screen();
        for cell in
            (0..24).flat_map(|row| (0..80).filter_map(move |column| screen.cell(row, column)))
        {
            assert_eq!(cell.bgcolor(), vt100::Color::Default);
            match cell.fgcolor() {
                vt100::Color::Idx(index) => _ = colours.insert(index),
                other => assert_eq!(other, vt100::Color::Default),
            }
        }
    }
    assert!(colours.len() >= 4, "{colours:?}");
    for index in colours {
        let luminance = compute_luminance(index) + 0.05;
        assert!(
            (1.05 / luminance).min(luminance / 0.05) > 3.5,
            "colour {index}"
        );
    }
}
