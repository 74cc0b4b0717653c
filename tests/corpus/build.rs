//! Generates a module for each schema file in the corpus that `EVENTSMITH_CORPUS` names, and a
//! function that visits the outermost Avro types of each.

#[path = "build/json.rs"]
mod json;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use eventsmith_codegen::generate::{generate, write_for_build, write_if_changed};
use eventsmith_codegen::names;
use eventsmith_schema::avro::{Name, TypeId};
use eventsmith_schema::project::{Inputs, Project};
use eventsmith_schema::report::{self, Report};

/// Files that the corpus holds as examples of mistakes.
const ERROR_CASES: [&str; 2] = ["AnnotationOnTypeReference.avdl", "duplicateNameErrorParsing.avdl"];

fn main() {
    println!("cargo::rerun-if-env-changed=EVENTSMITH_CORPUS");
    let out_dir = PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    let (mut modules, mut visits, mut failures) = (String::new(), String::new(), Vec::new());
    let corpus = std::env::var_os("EVENTSMITH_CORPUS").map(PathBuf::from);
    json::generate_all(corpus.as_deref(), &out_dir);
    for (number, inputs) in corpus.iter().flat_map(|corpus| schema_sets(corpus)).enumerate() {
        let mut report = Report::default();
        let Some((generated, (project, _))) = generate(&inputs, &mut report).zip(Project::open(&inputs, &mut report))
        else {
            failures.push(report::human(&report.take_entries(), &report.sources));
            continue;
        };
        write_for_build(&out_dir.join(format!("set_{number}.rs")), &generated.code).unwrap();
        writeln!(modules, "mod set_{number} {{ eventsmith::include_events!(\"set_{number}.rs\"); }}").unwrap();
        let own: &[TypeId] = &project.files[0].defined;
        for id in project.types.outermost(own).into_iter().filter(|&id| project.types.node(id).logical.is_none()) {
            writeln!(
                visits,
                "visitor.visit::<set_{number}::{}>({:?});",
                rust_path(&project.types[id].name),
                inputs.paths[0]
            )
            .unwrap();
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    let code = format!("{modules}\n#[allow(unused_variables)]\nfn visit_all(visitor: &mut Checker) {{\n{visits}}}\n");
    write_if_changed(&out_dir.join("corpus.rs"), &code).unwrap();
}

fn rust_path(name: &Name) -> String {
    let modules = name.namespace().split_terminator('.').map(names::snake);
    modules
        .chain([names::type_name(name.short())])
        .map(|word| names::Ident::new(&word).to_string())
        .collect::<Vec<_>>()
        .join("::")
}

/// Each schema file, with the files that its manifest says it needs.
fn schema_sets(corpus: &Path) -> Vec<Inputs> {
    let files = ["avro-real", "avro-spec"]
        .into_iter()
        .flat_map(|part| walkdir::WalkDir::new(corpus.join(part)).sort_by_file_name());
    let is_schema = |path: &PathBuf| {
        path.extension().is_some_and(|extension| ["avsc", "avdl", "avpr"].iter().any(|known| extension == *known))
    };
    let files = files
        .map(|entry| entry.unwrap().into_path())
        .filter(is_schema)
        .filter(|path| !ERROR_CASES.iter().any(|name| path.ends_with(name)));
    let with_needs = |file: PathBuf| {
        let mut includes = vec![corpus.join("avro-spec/idl/putOnClassPath")];
        if let Some(folder) = file.ancestors().find(|folder| folder.join("MANIFEST.json").exists()) {
            let manifest: serde_json::Value =
                serde_json::from_slice(&std::fs::read(folder.join("MANIFEST.json")).unwrap()).unwrap();
            let needs = &manifest[file.strip_prefix(folder).unwrap().to_str().unwrap()]["depends_on"];
            includes = needs.as_array().unwrap().iter().map(|need| folder.join(need.as_str().unwrap())).collect();
        }
        Inputs { paths: vec![file], includes }
    };
    files.map(with_needs).collect()
}
