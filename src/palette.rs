//! Terminal colours, chosen to be legible on both dark and light backgrounds.

use adam_render::TextStyle;
use crossterm::style::{Attribute, Color, ContentStyle};

// Indices in the xterm 256-colour palette.
const GREY: u8 = 243;
const BLUE: u8 = 32;
const ORANGE: u8 = 166;
const RED: u8 = 167;

#[derive(Clone, Copy, Debug)]
pub struct Palette {
    is_color_enabled: bool,
}

impl Palette {
    /// Honours `NO_COLOR`.
    pub fn from_environment() -> Self {
        // If crossterm also honoured `NO_COLOR`, each colour reset would clear bold and reverse
        // video too.
        crossterm::style::force_color_output(true);
        Self {
            is_color_enabled: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
        }
    }

    pub fn resolve_style(self, text_style: TextStyle) -> ContentStyle {
        let (color, is_bold) = match text_style {
            TextStyle::Plain => (None, false),
            TextStyle::Strong => (None, true),
            TextStyle::Dim => (Some(GREY), false),
            TextStyle::Accent => (Some(BLUE), true),
            TextStyle::Band => (Some(BLUE), false),
            TextStyle::Warning => (Some(ORANGE), true),
            TextStyle::Error => (Some(RED), true),
        };
        let mut style = ContentStyle {
            foreground_color: color
                .filter(|_| self.is_color_enabled)
                .map(Color::AnsiValue),
            ..ContentStyle::new()
        };
        if is_bold {
            style.attributes.set(Attribute::Bold);
        }
        style
    }
}
