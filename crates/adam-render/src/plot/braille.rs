//! Braille characters as a grid of dots, which gives lines a finer resolution than cells.

/// The height of a cell in dots; its width is two. Lines are drawn in dots and bands in cells.
pub const DOTS_PER_CELL: usize = 4;

/// Returns the braille bit for `height` on the left (0) or right (1) `side` of a cell, or 0 if it
/// is outside `row`.
pub fn get_dot_mask(row: usize, side: usize, height: usize) -> u32 {
    const BITS: [[u32; DOTS_PER_CELL]; 2] = [[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]];
    if height / DOTS_PER_CELL == row {
        BITS[side][height % DOTS_PER_CELL]
    } else {
        0
    }
}

pub fn to_braille(bits: u32) -> char {
    const BLANK_PATTERN: u32 = 0x2800;
    char::from_u32(BLANK_PATTERN + bits).unwrap_or(' ')
}
