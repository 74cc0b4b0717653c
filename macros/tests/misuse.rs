//! Each misuse of a derive gives one error, on the offending token, with the fix.

#[test]
#[ignore = "builds a crate: run tests/run"]
fn each_misuse_gives_one_error() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");

    // Each `// misuse` in a file is matched by one error, so that none goes unreported or is told twice.
    for entry in std::fs::read_dir("tests/misuse").unwrap().map(|entry| entry.unwrap().path()) {
        if entry.extension().is_some_and(|extension| extension == "rs") {
            let [source, errors] =
                ["rs", "stderr"].map(|extension| std::fs::read_to_string(entry.with_extension(extension)).unwrap());
            assert_eq!(
                errors.lines().filter(|line| line.starts_with("error")).count(),
                source.matches("// misuse").count(),
                "{}",
                entry.display()
            );
        }
    }
}
