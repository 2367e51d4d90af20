//! The conversation and its viewport. Turns are laid out lazily, so rendering cost is independent
//! of the conversation's length.

use std::cell::OnceCell;

use adam_app::services::conversation::ConversationTurn;
use adam_render::{
    TextStyle,
    layout::{self, LayoutSize, StyledLine, StyledSpan},
};

struct TranscriptEntry {
    turn: ConversationTurn,
    /// The layout cache for the current `size`.
    lines: OnceCell<Vec<StyledLine>>,
}

/// Ordered from the start of the conversation to its end.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ScrollPosition {
    entry: usize,
    /// The line index within the entry.
    line: usize,
}

// The viewport's size until the first frame is drawn.
const INITIAL_SIZE: LayoutSize = LayoutSize {
    width: 80,
    chart_height: 8,
};
const INITIAL_HEIGHT: usize = 20;

#[derive(Clone, Copy)]
enum ScrollMode {
    /// Follows new output until this entry reaches the top, so that a long reply is shown from its
    /// start.
    Following(usize),
    /// Stays at the position that the user scrolled to.
    Pinned(ScrollPosition),
}

pub struct Transcript {
    entries: Vec<TranscriptEntry>,
    scroll: ScrollMode,
    size: LayoutSize,
    height: usize,
    /// Whether the last entry is only a preview.
    has_preview: bool,
}

impl Transcript {
    pub fn new(first: ConversationTurn) -> Self {
        let mut transcript = Self {
            entries: Vec::new(),
            scroll: ScrollMode::Following(0),
            size: INITIAL_SIZE,
            height: INITIAL_HEIGHT,
            has_preview: false,
        };
        transcript.push(first);
        transcript
    }

    /// Shows a turn until the next is pushed or previewed.
    pub fn set_preview(&mut self, turn: Option<ConversationTurn>) {
        self.entries
            .pop_if(|_| std::mem::take(&mut self.has_preview));
        if let ScrollMode::Pinned(ScrollPosition { entry, .. }) = &mut self.scroll {
            *entry = (self.entries.len() - usize::from(turn.is_none())).min(*entry);
        }
        if let Some(turn) = turn {
            self.push(turn);
            self.has_preview = true;
        }
    }

    pub fn push(&mut self, turn: ConversationTurn) {
        self.entries
            .pop_if(|_| std::mem::take(&mut self.has_preview));
        self.entries.push(TranscriptEntry {
            turn,
            lines: OnceCell::new(),
        });
    }

    /// Brings the next turn into view, wherever the user had scrolled to.
    pub fn follow_next_turn(&mut self) {
        self.scroll = ScrollMode::Following(self.entries.len());
    }

    pub fn follow_next_turn_unless_pinned(&mut self) {
        if matches!(self.scroll, ScrollMode::Following(_)) {
            self.follow_next_turn();
        }
    }

    /// Inserts `turns` after the first entry and before all later ones.
    pub fn restore_turns(&mut self, turns: Vec<ConversationTurn>) {
        let count = turns.len();
        self.entries.splice(
            1..1,
            turns.into_iter().map(|turn| TranscriptEntry {
                turn,
                lines: OnceCell::new(),
            }),
        );
        self.scroll = match self.scroll {
            ScrollMode::Following(0) => ScrollMode::Following(usize::MAX),
            ScrollMode::Following(entry) => ScrollMode::Following(entry.saturating_add(count)),
            pinned @ ScrollMode::Pinned(ScrollPosition { entry: 0, .. }) => pinned,
            ScrollMode::Pinned(position) => ScrollMode::Pinned(ScrollPosition {
                entry: position.entry + count,
                ..position
            }),
        };
    }

    pub fn resize_viewport(&mut self, size: LayoutSize, height: usize) {
        if size != self.size {
            self.entries
                .iter_mut()
                .for_each(|entry| entry.lines = OnceCell::new());
        }
        self.size = size;
        self.height = height;
    }

    pub fn get_page_size(&self) -> isize {
        self.height.saturating_sub(2).max(1) as isize
    }

    pub fn scroll_by(&mut self, lines: isize) {
        let position = if lines < 0 {
            self.move_position_up(self.get_top_position(), lines.unsigned_abs())
        } else {
            self.move_position_down(self.get_top_position(), lines.unsigned_abs())
        };
        self.scroll = if position >= self.get_max_top_position() {
            ScrollMode::Following(usize::MAX)
        } else {
            ScrollMode::Pinned(position)
        };
    }

    pub fn scroll_to_start(&mut self) {
        self.scroll = ScrollMode::Pinned(ScrollPosition::default());
    }

    pub fn scroll_to_end(&mut self) {
        self.scroll = ScrollMode::Following(usize::MAX);
    }

    pub fn has_more_below(&self) -> bool {
        self.get_top_position() < self.get_max_top_position()
    }

    pub fn iter_visible_lines(&self) -> impl Iterator<Item = &StyledLine> {
        let top = self.get_top_position();
        (top.entry..self.entries.len())
            .flat_map(|entry| self.get_entry_lines(entry))
            .skip(top.line)
            .take(self.height)
    }

    fn get_top_position(&self) -> ScrollPosition {
        let requested = match self.scroll {
            // A user's turn opens with a blank line.
            ScrollMode::Following(entry) => ScrollPosition {
                entry,
                line: usize::from(entry > 0),
            },
            ScrollMode::Pinned(ScrollPosition { entry, line }) => ScrollPosition {
                entry,
                line: line.min(self.get_entry_lines(entry).len()),
            },
        };
        requested.min(self.get_max_top_position())
    }

    /// Returns the top position at which the last line is at the bottom of the viewport.
    fn get_max_top_position(&self) -> ScrollPosition {
        let entry = self.entries.len() - 1;
        let line = self.get_entry_lines(entry).len();
        self.move_position_up(ScrollPosition { entry, line }, self.height)
    }

    fn move_position_up(
        &self,
        ScrollPosition {
            mut entry,
            mut line,
        }: ScrollPosition,
        mut lines: usize,
    ) -> ScrollPosition {
        while lines > line && entry > 0 {
            lines -= line;
            entry -= 1;
            line = self.get_entry_lines(entry).len();
        }
        ScrollPosition {
            entry,
            line: line.saturating_sub(lines),
        }
    }

    fn move_position_down(
        &self,
        ScrollPosition { mut entry, line }: ScrollPosition,
        lines: usize,
    ) -> ScrollPosition {
        let mut line = line + lines;
        while entry + 1 < self.entries.len() && line >= self.get_entry_lines(entry).len() {
            line -= self.get_entry_lines(entry).len();
            entry += 1;
        }
        ScrollPosition { entry, line }
    }

    fn get_entry_lines(&self, index: usize) -> &[StyledLine] {
        let entry = &self.entries[index];
        entry.lines.get_or_init(|| {
            let (marker, has_gap, body) = match &entry.turn {
                ConversationTurn::User(text) => (
                    "› ",
                    true,
                    layout::render_paragraph(TextStyle::Strong, None, text, self.size.width),
                ),
                // A single-block notice has no blank line above it.
                ConversationTurn::Adam(blocks) => (
                    "  ",
                    blocks.len() > 1 && index > 0,
                    layout::render_lines(blocks, self.size),
                ),
            };
            let indent_line = |(row, mut line): (usize, StyledLine)| {
                let prefix = if row == 0 { marker } else { "  " };
                line.spans
                    .insert(0, StyledSpan::new(TextStyle::Accent, prefix));
                line
            };
            has_gap
                .then(StyledLine::default)
                .into_iter()
                .chain(body.into_iter().enumerate().map(indent_line))
                .collect()
        })
    }
}
