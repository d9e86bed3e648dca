//! A mistake that cannot be seen in an editor is named.

use crate::fixture::Fixture;

#[test]
fn an_invisible_character_after_a_key_is_named_with_its_line() {
    let fixture = Fixture::new();
    for (name, frame) in [
        ("p.toml", "version = 1\nrules@ = ['!Read(x)']\n"),
        ("p.toml", "version = 1\n'rules@' = ['!Read(x)']\n"),
        ("p.json", "{\n\"sandbox@\": {}}\n"),
        ("p.rules", "Read(./**)\n!Re@ad(x)\n"),
    ] {
        let check = |character| {
            let file = fixture.save(name, &frame.replace('@', character));
            fixture.pinfold(&["check", "--policy", &file, "read", "README.md"])
        };
        assert_eq!(check("").status, 0, "{frame}");
        for (character, cause) in [
            ("\u{a0}", "a no-break space (U+00A0)"),
            ("\u{200b}", "an invisible character (U+200B)"),
            ("\u{3000}", "an unusual space (U+3000)"),
        ] {
            check(character).complains(2, &[&format!("{name}:2:"), cause]);
        }
    }
}

#[test]
fn carriage_returns_alone_are_named_as_the_cause() {
    let fixture = Fixture::new();
    for (name, text) in [
        ("p.rules", "Read(./**)\n!Read(x)\n"),
        ("p.rules", "# mine\nRead(./**)\n"),
        ("p.toml", "version = 1\nrules = ['!Read(x)']\n"),
    ] {
        let check = |line_end| {
            let file = fixture.save(name, &text.replace('\n', line_end));
            fixture.pinfold(&["check", "--policy", &file, "read", "README.md"])
        };
        assert_eq!(check("\r\n").status, 0);
        check("\r").complains(2, &["carriage return", "LF or CRLF"]);
    }
}
