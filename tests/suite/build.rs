//! Generates the types under test.

use eventsmith_codegen::Build;

fn main() -> eventsmith_codegen::Result<()> {
    for folder in ["types", "awkward", "compact", "events"] {
        Build::new(format!("schemas/{folder}")).out_file(&format!("{folder}.rs")).compile()?;
    }
    Build::new("schemas/exported/derived/parcels").out_file("exported.rs").compile()?;
    Build::new("../../schemas").out_file("shop.rs").compile()?;

    let whole = [
        "named-enum-reused",
        "null-last-union",
        "recursive-record",
        "same-name-two-namespaces",
        "union-cross-file-reference",
        "union-string-or-bytes",
    ];
    let evolved = [
        "date-with-default/v2.avsc",
        "field-order-differs/v2.avsc",
        "record-renamed-with-alias/v2.avsc",
        "decimal-scale-change/v2.avsc",
        "timestamp-unit-change/v2.avsc",
        "enum-symbol-added/v1.avsc",
    ];
    let cases = whole[1..]
        .iter()
        .chain(&evolved)
        .fold(Build::new(format!("../cases/{}", whole[0])), |build, case| build.and(format!("../cases/{case}")));
    cases.out_file("cases.rs").compile()
}
