use std::fmt::Write;
use std::time::{Duration, Instant};

use memchr::{memchr_iter, memrchr_iter};
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag};

use super::{format_excerpt, get_line_number};

/// After this timeout the diff is still correct, but not minimal.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Computes a line diff that treats CRLF and LF as equal.
pub(super) fn diff_lines(old: &str, new: &str) -> Vec<DiffOp> {
    fn split_lines(text: &str) -> Vec<(&str, bool)> {
        text.lines().zip(text.split_inclusive('\n').map(|line| line.ends_with('\n'))).collect()
    }
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    similar::capture_diff_slices_deadline(Algorithm::Myers, &split_lines(old), &split_lines(new), deadline)
}

/// Formats unified diff hunks with one line of context, limited to `max_lines` truncated lines.
pub fn format_short_diff(old: &str, new: &str, max_lines: usize) -> String {
    let (lines_before, old, new) = trim_common_ends(old, new);
    let (old_lines, new_lines): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let mut output_lines = Vec::new();
    let mut omitted_count = 0;
    let mut push_line = |prefix: &str, line: &str, focus_offset| match output_lines.len() < max_lines {
        true => output_lines.push([prefix, &format_excerpt(line, focus_offset), "\n"].concat()),
        false => omitted_count += 1,
    };
    for hunk in similar::group_diff_ops(diff_lines(old, new), 1) {
        push_line("", &format_hunk_header(&hunk, lines_before), 0);
        for op in hunk {
            let (before, after) = (&old_lines[op.old_range()], &new_lines[op.new_range()]);
            if op.tag() == DiffTag::Equal {
                before.iter().for_each(|line| push_line(" ", line, 0));
                continue;
            }
            for (prefix, side_lines, opposite_lines) in [("-", before, after), ("+", after, before)] {
                for (index, line) in side_lines.iter().enumerate() {
                    push_line(
                        prefix,
                        line,
                        opposite_lines.get(index).map_or(0, |other| count_common_prefix_bytes(line, other)),
                    );
                }
            }
        }
    }
    let mut diff = output_lines.concat();
    if omitted_count > 0 {
        writeln!(diff, "… {omitted_count} more lines").expect("writing to a String cannot fail");
    }
    diff
}

/// Returns the number of skipped leading lines, and the differing ranges with a few lines of context.
fn trim_common_ends<'a>(old: &'a str, new: &'a str) -> (usize, &'a str, &'a str) {
    const CONTEXT_LINES: usize = 3;
    let prefix_length = count_common_prefix_bytes(old, new);
    let [old_rest, new_rest] = [old, new].map(|text| text.as_bytes()[prefix_length..].iter().rev());
    let suffix = &old.as_bytes()[old.len() - count_common_prefix(old_rest, new_rest)..];
    let start = memrchr_iter(b'\n', &old.as_bytes()[..prefix_length])
        .nth(CONTEXT_LINES)
        .map_or(0, |offset| offset + 1);
    let trimmed_length =
        memchr_iter(b'\n', suffix).nth(CONTEXT_LINES).map_or(0, |offset| suffix.len() - offset - 1);
    (
        get_line_number(old.as_bytes(), start) - 1,
        &old[start..old.len() - trimmed_length],
        &new[start..new.len() - trimmed_length],
    )
}

fn format_hunk_header(hunk: &[DiffOp], lines_before: usize) -> String {
    let combined_op = DiffOp::Replace {
        old_index: lines_before + hunk[0].old_range().start,
        old_len: hunk.iter().map(|op| op.old_range().len()).sum(),
        new_index: lines_before + hunk[0].new_range().start,
        new_len: hunk.iter().map(|op| op.new_range().len()).sum(),
    };
    UnifiedHunkHeader::new(&[combined_op]).to_string()
}

/// Returns the length of the common prefix of `left` and `right`.
pub fn count_common_prefix<T: PartialEq>(
    left: impl Iterator<Item = T>,
    right: impl Iterator<Item = T>,
) -> usize {
    left.zip(right).take_while(|(left, right)| left == right).count()
}

fn count_common_prefix_bytes(left: &str, right: &str) -> usize {
    count_common_prefix(left.bytes(), right.bytes())
}
