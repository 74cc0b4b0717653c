//! `--against`, in real repositories.

use std::process::Command;

use serde_json::json;

use crate::{Folder, event, optional};

impl Folder {
    fn try_git(&self, arguments: &str) -> bool {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]);
        git.args(arguments.split(' ')).current_dir(self.path("")).output().unwrap().status.success()
    }

    #[track_caller]
    fn git(&self, arguments: &str) -> &Self {
        assert!(self.try_git(arguments), "git {arguments}");
        self
    }

    fn commit_order_with(&self, fields: &[&str]) -> &Self {
        self.write("schemas/order.avsc", event("Order", fields.iter().map(|name| optional(name)).collect()))
            .run("lock")
            .ok();
        self.git("add -A").git("commit -m change")
    }
}

/// A repository with one released event, on a new branch.
fn branched() -> Folder {
    let folder = Folder::new();
    folder.git("init -b main").commit_order_with(&[]).git("switch -c work");
    folder
}

#[test]
fn a_field_can_be_renamed_until_it_is_on_the_base_branch() {
    let folder = branched();
    folder.commit_order_with(&["nte"]).run("check --against main").ok();
    folder
        .write("schemas/order.avsc", event("Order", json!([optional("note")])))
        .run("lock")
        .fails(1, "lock --against BASE_BRANCH");
    folder.run("check --against main").fails(1, "run `eventsmith lock --against main`");
    folder.run("lock --against main").ok();
    folder.run("check --against main").ok();
    assert!(!folder.read("schemas/eventsmith.lock").contains("nte"));
}

#[test]
fn a_merge_conflict_is_one_command() {
    let folder = branched();
    folder.commit_order_with(&["ours"]).git("switch main").commit_order_with(&["theirs"]).git("switch work");
    assert!(!folder.try_git("merge main"));
    folder
        .write("schemas/order.avsc", event("Order", json!([optional("theirs"), optional("ours")])))
        .run("check")
        .fails(2, "merge conflict");
    folder.run("lock --against main").ok();
    folder.run("check --against main").ok();
    assert_eq!(folder.read("schemas/eventsmith.lock").matches(r#""id": ""#).count(), 3);
}

#[test]
fn starting_a_new_lock_hides_nothing() {
    let folder = branched();
    folder.remove("schemas/eventsmith.lock").commit_order_with(&["note"]);
    assert_eq!(folder.rules("check --against main"), ["lock-rewritten"]);

    let breaking = event("Order", json!([{"name": "total", "type": "long"}]));
    folder.git("rm -r schemas").write("avro/order.avsc", breaking).run("lock avro").ok();
    assert_eq!(folder.rules("check avro --against main"), ["field-added-without-default"]);
}

#[test]
fn an_event_that_never_left_the_branch_leaves_the_lock_too() {
    let folder = branched();
    folder.write("schemas/draft.avsc", event("Draft", json!([]))).run("lock").ok();
    assert_eq!(folder.remove("schemas/draft.avsc").rules("check --against main"), ["not-locked"]);
    folder.run("lock --against main").ok();
    folder.run("check").ok();
}

#[test]
fn a_retirement_survives_a_rebuild() {
    let folder = branched();
    folder
        .remove("schemas/order.avsc")
        .run("check --against main")
        .fails(1, "eventsmith lock --against main --retire shop.Order");
    ["lock --against main --retire Order", "lock --against main", "check --against main"]
        .into_iter()
        .for_each(|command| drop(folder.run(command).ok()));
}

#[test]
fn a_branch_that_is_not_there_is_an_error() {
    branched().run("check --against=--all").fails(2, "cannot read the lock at `--all`");
}
