//! Key bindings. The help overlay is generated from this table.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyAction {
    Send,
    NewLine,
    Complete,
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
    Escape,
    Interrupt,
    EndOfInput,
    Suspend,
    Repaint,
}

pub struct KeyBinding {
    pub label: &'static str,
    pub description: &'static str,
    keys: &'static [KeyChord],
}

struct KeyChord {
    modifiers: KeyModifiers,
    code: KeyCode,
    action: KeyAction,
}

const fn bind_key(modifiers: KeyModifiers, code: KeyCode, action: KeyAction) -> KeyChord {
    KeyChord {
        modifiers,
        code,
        action,
    }
}

const NONE: KeyModifiers = KeyModifiers::NONE;
const CTRL: KeyModifiers = KeyModifiers::CONTROL;

const fn build_binding(
    label: &'static str,
    description: &'static str,
    keys: &'static [KeyChord],
) -> KeyBinding {
    KeyBinding {
        label,
        description,
        keys,
    }
}

pub const BINDINGS: [KeyBinding; 10] = {
    use KeyAction as A;
    use KeyCode as K;
    [
        build_binding("Enter", "Send", &[bind_key(NONE, K::Enter, A::Send)]),
        build_binding(
            "Ctrl+J, Alt+Enter",
            "New line",
            &[
                bind_key(CTRL, K::Char('j'), A::NewLine),
                bind_key(KeyModifiers::ALT, K::Enter, A::NewLine),
                bind_key(KeyModifiers::SHIFT, K::Enter, A::NewLine),
            ],
        ),
        build_binding(
            "Tab",
            "Complete a command, scenario, variable, run or file",
            &[bind_key(NONE, K::Tab, A::Complete)],
        ),
        build_binding(
            "Up, Down",
            "Earlier messages, or choose a completion",
            &[
                bind_key(NONE, K::Up, A::Up),
                bind_key(NONE, K::Down, A::Down),
            ],
        ),
        build_binding(
            "PgUp, PgDn, wheel",
            "Scroll",
            &[
                bind_key(NONE, K::PageUp, A::PageUp),
                bind_key(NONE, K::PageDown, A::PageDown),
            ],
        ),
        build_binding(
            "Ctrl+Home, Ctrl+End",
            "Go to the start or the end",
            &[
                bind_key(CTRL, K::Home, A::Top),
                bind_key(CTRL, K::End, A::Bottom),
            ],
        ),
        build_binding(
            "Esc",
            "Cancel a run, or close what is open",
            &[bind_key(NONE, K::Esc, A::Escape)],
        ),
        build_binding(
            "Ctrl+C",
            "Cancel, else clear the input, else quit",
            &[bind_key(CTRL, K::Char('c'), A::Interrupt)],
        ),
        build_binding(
            "Ctrl+D",
            "Quit, if nothing is typed",
            &[bind_key(CTRL, K::Char('d'), A::EndOfInput)],
        ),
        build_binding(
            "Ctrl+Z, Ctrl+L",
            "Suspend; redraw",
            &[
                bind_key(CTRL, K::Char('z'), A::Suspend),
                bind_key(CTRL, K::Char('l'), A::Repaint),
            ],
        ),
    ]
};

/// Returns the action bound to `key`. Unbound keys edit the input with Emacs bindings.
pub fn find_action(key: KeyEvent) -> Option<KeyAction> {
    let mut bound_keys = BINDINGS.iter().flat_map(|binding| binding.keys);
    bound_keys
        .find(|chord| chord.modifiers == key.modifiers && chord.code == key.code)
        .map(|chord| chord.action)
}
