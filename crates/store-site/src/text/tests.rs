use melbis_wire::Secrets;
use melbis_wire::source::Window;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn create_text(bytes: &[u8]) -> Text<'_> {
    Text::new(bytes, Charsets::default())
}

#[test]
fn rewrite_preserves_bom_and_line_endings() {
    assert_eq!(
        create_text(b"\xEF\xBB\xBFa\r\nb\r\n").encode_new_content("a\nc\nd").unwrap(),
        b"\xEF\xBB\xBFa\r\nc\r\nd"
    );
    assert_eq!(
        create_text(b"a\r\nb\nc\r\n").encode_new_content("a\nb\nx\nc\n").unwrap(),
        b"a\r\nb\nx\r\nc\r\n"
    );
}

#[test]
fn legacy_encoding_is_preserved() {
    let legacy = create_text(b"\xD6\xE5\xED\xE0: 1");
    assert_eq!(legacy.to_utf8(), "Цена: 1");
    assert_eq!(legacy.replace_literal("Цена", "Я", false, &Secrets::default()).unwrap(), b"\xDF: 1");
    assert!(
        legacy
            .replace_literal("1", "漢", false, &Secrets::default())
            .unwrap_err()
            .message
            .contains("windows-1251")
    );
}

#[test]
fn invalid_byte_is_preserved_or_edit_is_rejected() {
    let bytes = ["Цена ".as_bytes(), b"\xA9\nb\n"].concat();
    assert_eq!(
        create_text(&bytes).encode_new_content("Цена \u{fffd}\nc\n").unwrap(),
        [&bytes[..bytes.len() - 2], b"c\n"].concat()
    );
    assert_eq!(
        create_text(&bytes).encode_new_content("Итог \u{fffd}\nb\n").unwrap_err().code,
        Code::BadArgument
    );
}

#[test]
fn replacement_matches_across_crlf_and_is_literal() {
    assert_eq!(
        create_text(b"a\r\nb\r\nc\r\n")
            .replace_literal("a\nb", "$1\n\\0", false, &Secrets::default())
            .unwrap(),
        b"$1\r\n\\0\r\nc\r\n"
    );
    assert_eq!(
        create_text(b"a\r\nb\r\n").replace_literal("\nb", "", false, &Secrets::default()).unwrap(),
        b"a\r\n"
    );
}

#[test]
fn overlapping_matches_are_ambiguous() {
    assert_eq!(
        create_text(b"aaa").replace_literal("aa", "b", false, &Secrets::default()).unwrap_err().code,
        Code::BadArgument
    );
}

#[test]
fn no_match_error_lists_nearest_lines() {
    let file = create_text(b"one\n  total = price * count;\n  return total;\n");
    for old in ["total = price*count;\n\treturn total;", "total = price * amount;"] {
        let message = file.replace_literal(old, "", false, &Secrets::default()).unwrap_err().message;
        assert!(message.contains("\n2:   total = price * count;"), "{message}");
    }
}

#[test]
fn long_line_diff_is_truncated_around_change() {
    let [old, new] = ["old", "new"].map(|marker| format!("{0}{marker}{0}", "я".repeat(50_000)));
    let diff = format_short_diff(&old, &new, 10);
    assert!(diff.len() < 500 && diff.contains("яoldя") && diff.contains("яnewя"), "{diff}");
}

#[test]
fn diff_hunks_have_absolute_line_numbers() {
    let old: String = (1..=40).map(|number| format!("я{number}\n")).collect();
    let new = old.replace("я12\n", "ю12\nnew\n").replace("я30\n", "");
    assert_eq!(
        format_short_diff(&old, &new, 20),
        "@@ -11,3 +11,4 @@\n я11\n-я12\n+ю12\n+new\n я13\n@@ -29,3 +30,2 @@\n я29\n-я30\n я31\n"
    );
    assert_eq!(format_short_diff(&old, &old, 20), "");
}

#[test]
fn tail_returns_complete_lines() {
    assert_eq!(get_tail("a\nb\nc\n", Some(2)), "b\nc\n");
    assert_eq!(get_tail("a\nb", None), "a\nb");
    assert!(get_tail(&"12345678\n".repeat(9000), None).starts_with("12345678\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn concatenated_pages_equal_input(
        runs in prop::collection::vec(("[aя😀\r\n]{1,3}", prop_oneof![1..4usize, 1..20_000usize]), 0..5),
        lines in prop::option::of(3_000..9_000usize),
    ) {
        let input: String = runs.iter().map(|(run, count)| run.repeat(*count)).collect();
        let (mut joined, mut window) = (String::new(), Window { lines, ..Window::default() });
        loop {
            let (page_text, page) = get_page(&input, window).unwrap();
            prop_assert!(page_text.len() <= PAGE_BYTES);
            joined.push_str(page_text);
            let Some(next) = page.and_then(|page| page.next) else { break };
            window = Window { line: Some(next.line), column: next.column, lines };
        }
        prop_assert!(joined == input);
    }

    #[test]
    fn decode_and_rewrite_round_trips(
        chunks in prop::collection::vec(
            prop::sample::select(vec![&b"a"[..], b"\r", b"\n", b"\r\n", b"\xD1\x8F", b"\xFF", b"\x98", BOM]),
            0..24,
        ),
    ) {
        let bytes = chunks.concat();
        prop_assert_eq!(create_text(&bytes).encode_new_content(&create_text(&bytes).to_utf8()).unwrap(), bytes);
    }
}
