use super::*;

fn check_file(name: &str, body: &str, previous_body: Option<&str>) -> Result<SyntaxCheck, Refusal> {
    let charsets = Charsets::default();
    check_syntax(
        &StorePath::parse(name).unwrap(),
        body.as_bytes(),
        previous_body.map(str::as_bytes),
        charsets,
        &Secrets::default(),
    )
}

fn expect_refusal(name: &str, body: &str) -> Refusal {
    check_file(name, body, None).err().unwrap_or_else(|| panic!("accepted: {body}"))
}

#[test]
fn syntax_error_reports_line_and_column() {
    let php = expect_refusal("a.php", "<?php\n$я = 1 +;\n").to_string();
    assert!(
        php.starts_with("SYNTAX_ERROR: a.php, line 2, column 9:") && php.ends_with("2: $я = 1 +;"),
        "{php}"
    );
    let json = expect_refusal("a.json", "{\r\n \"a\": 1,\r\n}").to_string();
    assert!(json.starts_with("SYNTAX_ERROR: a.json, line 3, column 1:"), "{json}");
}

#[test]
fn code_invalid_in_php_8_3_is_rejected() {
    for code in [
        "\u{feff}<?php namespace A;",
        "\n<?php declare(strict_types=1);",
        "<?php namespace A; function f() {} function F() {}",
        "<?php use A as B; use C\\B;",
        "<?php function f($a, $a) {}",
        "<?php class A { function f() {} function f() {} }",
        "<?php while (1) { function f() { break; } }",
        "<?php while (1) { continue 2; }",
        "<?php f() = 1;",
        "<?php $a ? 1 : $b ? 2 : 3;",
        "<?php try {}",
        "<?php $a = [1, , 2];",
        "<?php function f(): void { return 1; }",
        "<?php class A { public private function f() {} }",
        "<?php class A { $a = 1; }",
        "<?php new A()->f();",
        "<?php class A { public int $a { get => 1; } }",
        "<?php class A { private(set) int $a; }",
        "<?php $a |> f(...);",
    ] {
        assert_eq!(expect_refusal("a.php", code).code, Code::SyntaxError, "{code}");
    }
}

#[test]
fn valid_php_is_accepted() {
    for code in [
        "",
        "\u{feff}<?php echo 1 ?>\r\n",
        "<?php switch ($a): ?>\r\n<?php case 1: clone $a = $b; endswitch;",
        "#!/usr/bin/php\n<?php declare(strict_types=1); namespace A;",
        "<?xml version=\"1.0\"?><a><?php echo 1 ?></a>",
        "<?php class A { const int B = 1; } echo A::{'B'}; $c = new readonly class {};",
        "<?php if (!$a = f()) { $a ?: $b ?: $c; @$d = (int) $e = 1; [, $f] = $a; (new A())->f(); }",
        "<?php if ($a) { function f() {} } else { function f() {} } switch (1) { case 1: break; }",
    ] {
        assert_eq!(check_file("a.php", code, None).err(), None, "{code}");
    }
}

#[test]
fn existing_error_does_not_block_unrelated_edit() {
    let previous_body = "<?php\nnew A()->f();";
    assert!(
        check_file("a.php", "<?php\n$b = 1;\nnew A()->f();", Some(previous_body))
            .unwrap()
            .existing_error
            .is_some()
    );
    assert!(check_file("a.php", "<?php\n$b = ;\nnew A()->f();", Some(previous_body)).is_err());
}

#[test]
fn deep_nesting_does_not_overflow_stack() {
    for opener in ["(", "[", "!", "$", "{", "f(1, ", "if (1) "] {
        let code = format!("<?php {}$a;", opener.repeat(6000));
        assert_eq!(expect_refusal("a.php", &code).code, Code::TooLarge, "{opener}");
    }
    assert!(
        check_file("a.php", &format!("<?php echo 1{};", ".'a'".repeat(100_000).replace('.', " .")), None)
            .is_ok()
    );
    assert_eq!(expect_refusal("a.json", &"[".repeat(1_000_000)).code, Code::SyntaxError);
}
