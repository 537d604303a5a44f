use super::*;

const BCRYPT_HASH: &str = "$2y$10$abcdefghijklmnopqrstuu5s2v8/iXieOjg/.AySBTTZIIVFJeBui";

/// Asserts that `secrets` turn `input` into `expected`, where `#` is the mask.
#[track_caller]
fn assert_masked(secrets: &[&str], input: &str, expected: &str) {
    let masked = Secrets::from_iter(secrets).mask_text(input.into());
    assert_eq!(masked.replace(Secrets::MASK, "#"), expected);
}

#[test]
fn a_long_secret_is_masked_in_each_encoding() {
    assert_masked(&["0123abcd", "0123abcd-long"], "x0123abcdx 0123abcd-long", "x#x #");
    assert_masked(&[r#"пароль"\"#], r#""пароль\"\\""#, r##""#""##);
    assert_masked(&["ключ/12345"], r"\u043a\u043b\u044e\u0447\/12345 ключ\/12345", "# #");
    assert_masked(&["first-line\nsecond-line\n=="], "first-line\r\nsecond-line\r\n==", "#\r\n#\r\n==");
    assert_eq!(
        Secrets::from_iter(["0123abcd"]).mask_json(r#"{"0123abcd":1}"#.into()),
        r#"{"<hidden secret>":1}"#
    );
}

#[test]
fn a_short_secret_is_masked_as_a_token() {
    assert_masked(
        &["k7Qz9x"],
        r"'k7Qz9x' /debug_k7Qz9x a\nk7Qz9x ak7Qz9x k7Qz9x1",
        r"'#' /debug_# a\n# ak7Qz9x k7Qz9x1",
    );
    assert_masked(
        &["42"],
        "pin = '42'; 1420px 42px 1.42 42.5 is 42.",
        "pin = '#'; 1420px 42px 1.42 42.5 is #.",
    );
    assert_masked(
        &["melbis"],
        "units/melbis.php melbis_base :melbis@db",
        "units/melbis.php melbis_base :#@db",
    );
}

#[test]
fn a_common_value_is_not_masked_in_rows_or_binary_files() {
    let secrets = Secrets::from_iter(["42", "k7Qz9x"]);
    assert_eq!(secrets.mask_json(r#"["42","k7Qz9x"]"#.into()), r#"["42","<hidden secret>"]"#);
    assert_eq!(*secrets.mask_bytes(b"\x89PNG\0 42 "), *b"\x89PNG\0 42 ");
}

#[test]
fn password_hashes_are_masked_and_php_variables_are_not() {
    let argon = "$argon2id$v=19$m=65536,t=4,p=1$c29tZXNhbHRzb21lc2FsdA$RdescudvJCsgt3ub+b+dWRWJTmaaJObG";
    let escaped = BCRYPT_HASH.replace('/', r"\/");
    assert_masked(&[], &format!("a:{BCRYPT_HASH},b {argon} \"{escaped}\""), "a:#,b # \"#\"");
    assert_masked(&[], "u:$apr1$lZL6V/ci$eIMz/iKDkbtys/uU7LEK00\n", "u:#\n");
    assert_masked(&[], "'$1$2' \"$y$month\" '$2y$10$'", "'$1$2' \"$y$month\" '$2y$10$'");
}

#[test]
fn a_stream_is_masked_identically_for_every_chunk_size() {
    let secrets = Secrets::from_iter(["q7Zk3vXw9TbN5mRc", "k7Qz9x", "42"]);
    let input = format!("q7Zk3vXw9TbN5mRc ak7Qz9x k7Qz9x 1.42 42 {BCRYPT_HASH} text\n").repeat(12);
    for chunk_size in 1..400 {
        let mut masker = StreamMasker::new(&secrets);
        let mut output =
            Vec::from_iter(input.as_bytes().chunks(chunk_size).flat_map(|chunk| masker.push_chunk(chunk)));
        output.extend(masker.finish_stream());
        assert_eq!(
            String::from_utf8(output).unwrap(),
            secrets.mask_text(input.clone()),
            "chunks of {chunk_size}"
        );
    }
}

#[test]
fn a_stream_that_is_truncated_inside_a_secret_ends_with_the_mask() {
    let secrets = Secrets::from_iter(["q7Zk3vXw9TbN5mRc"]);
    for (input, expected) in [("key: q7Zk3vXw9T", "key: <hidden secret>"), ("seq", "seq")] {
        let mut masker = StreamMasker::new(&secrets);
        assert_eq!(
            [masker.push_chunk(input.as_bytes()), masker.finish_truncated()].concat(),
            expected.as_bytes()
        );
    }
}
