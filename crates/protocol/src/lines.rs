//! Splits the input into lines, with a limit on the bytes buffered per line.

use std::io::{self, BufRead, Read};

/// The maximum message size. Larger files are passed by path instead of inline.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// The number of bytes retained at each end of an oversized line, to recover its request id.
const RETAINED_BYTES: usize = 512;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, PartialEq)]
pub enum Line {
    Complete(Vec<u8>),
    TooLong { head: Vec<u8>, tail: Vec<u8> },
}

/// Returns the next non-blank line, or `None` at EOF.
pub fn read_next_line(input: &mut impl BufRead, max_bytes: usize) -> io::Result<Option<Line>> {
    loop {
        let mut line = Vec::new();
        let length = input.take(max_bytes as u64 + 1).read_until(b'\n', &mut line)?;
        if length == 0 {
            return Ok(None);
        }
        if line.starts_with(BYTE_ORDER_MARK) {
            line.drain(..BYTE_ORDER_MARK.len());
        }
        if length > max_bytes && !line.ends_with(b"\n") {
            return discard_line_remainder(input, line).map(Some);
        }
        if !line.trim_ascii().is_empty() {
            return Ok(Some(Line::Complete(line)));
        }
    }
}

fn discard_line_remainder(input: &mut impl BufRead, mut line: Vec<u8>) -> io::Result<Line> {
    let head = line[..RETAINED_BYTES].to_vec();
    let mut is_line_complete = false;
    while !is_line_complete {
        line.drain(..line.len() - RETAINED_BYTES);
        is_line_complete = input.take(1 << 20).read_until(b'\n', &mut line)? == 0 || line.ends_with(b"\n");
    }
    Ok(Line::TooLong { head, tail: line[line.len() - RETAINED_BYTES..].to_vec() })
}
