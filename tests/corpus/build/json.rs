//! Generates a module for each real JSON Schema and for each group of the official test suite, and
//! a list of their root types.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use eventsmith_codegen::generate::{generate, write_for_build, write_if_changed};
use eventsmith_codegen::names;
use eventsmith_schema::json_schema::shape::naming;
use eventsmith_schema::project::{Inputs, Project};
use eventsmith_schema::report::{self, Report};
use serde_json::Value;

fn read(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn files_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    let all = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    all.filter(|path| path.is_file())
}

/// Each real schema on its own, and each project as one folder.
fn real(corpus: &Path) -> Vec<(String, Inputs)> {
    let mut all = Vec::new();
    for manifest in files_in(corpus.join("json-real")).filter(|path| path.ends_with("MANIFEST.json")) {
        let folder = manifest.parent().unwrap();
        let files =
            read(&manifest)["schemas"].as_object().unwrap().keys().map(|file| folder.join(file)).collect::<Vec<_>>();
        all.extend(
            files.into_iter().chain([folder.to_owned()]).map(|path| (path.display().to_string(), Inputs::at(path))),
        );
    }
    all
}

/// Each group of the suite, written to a file of its own.
fn suite(corpus: &Path, out_dir: &Path) -> Vec<(String, Inputs)> {
    let mut all = Vec::new();
    for file in files_in(corpus.join("json-suite/tests")) {
        let is_draft_7 = file.iter().any(|part| part == "draft7");
        for (index, group) in read(&file).as_array().unwrap().iter().enumerate() {
            let (mut schema, path) =
                (group["schema"].clone(), out_dir.join(format!("groups/{}/alone/Subject.json", all.len())));
            if let Some(members) = schema.as_object_mut() {
                members.extend(
                    is_draft_7.then(|| ("$schema".to_owned(), "http://json-schema.org/draft-07/schema#".into())),
                );
                // In 2020-12 a format is checked where the schema says that the value may be a string.
                let any_type = ["string", "number", "boolean", "object", "array", "null"];
                members.extend(
                    (!is_draft_7 && file.iter().any(|part| part == "optional"))
                        .then(|| ("type".to_owned(), any_type.into())),
                );
            }
            write_if_changed(&path, &schema.to_string()).unwrap();
            all.push((
                format!("{}#{index}", file.display()),
                Inputs { paths: vec![path], includes: vec![corpus.join("json-suite/remotes")] },
            ));
        }
    }
    all
}

pub fn generate_all(corpus: Option<&Path>, out_dir: &Path) {
    let (mut modules, mut list) = (String::new(), String::new());
    let sets = corpus.iter().flat_map(|corpus| [real(corpus), suite(corpus, out_dir)]).flatten().collect::<Vec<_>>();
    for (number, (name, inputs)) in sets.into_iter().enumerate() {
        let mut report = Report::default();
        let Some((generated, (project, _))) =
            generate(&inputs, &mut report).zip(Project::open(&inputs, &mut Report::default()))
        else {
            writeln!(list, "({name:?}, Err({:?})),", report::human(&report.take_entries(), &report.sources)).unwrap();
            continue;
        };
        write_for_build(&out_dir.join(format!("json_{number}.rs")), &generated.code).unwrap();
        writeln!(modules, "mod json_{number} {{ eventsmith::include_events!(\"json_{number}.rs\"); }}").unwrap();
        let root = project
            .json
            .roots
            .iter()
            .find(|root| root.node == project.json.files[0].1)
            .unwrap_or(&project.json.roots[0]);
        let path =
            root.name.namespace().split_terminator('.').map(names::snake).chain([naming::camel(root.name.short())]);
        let path: Vec<String> = path.map(|word| names::Ident::new(&word).to_string()).collect();
        writeln!(list, "({name:?}, Ok(JsonType::of::<json_{number}::{}>())),", path.join("::")).unwrap();
    }
    let code = format!("{modules}\nfn subjects() -> Subjects {{\nSubjects::from([\n{list}])\n}}\n");
    write_if_changed(&out_dir.join("json.rs"), &code).unwrap();
}
