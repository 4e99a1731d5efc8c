//! The docs' `cargo` commands. Building takes minutes, so this makes only the choices that cargo makes before it builds.

use std::process::Command;

use serde_json::Value;

use super::root;

pub(super) struct Workspace(Vec<Value>);

impl Workspace {
    pub(super) fn read() -> Self {
        let mut cargo = Command::new(env!("CARGO"));
        let metadata = cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).output().unwrap();
        let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap();
        Self(metadata["packages"].as_array().unwrap().clone())
    }

    /// Checks the words after `cargo`. If they run vacsim itself, gives the arguments that it gets.
    pub(super) fn resolve<'a>(&self, words: &'a [String]) -> Result<Option<&'a [String]>, &'static str> {
        let mut parts = words.splitn(2, |word| word == "--");
        let (own, passed) = (parts.next().unwrap(), parts.next().unwrap_or_default());
        let flag = |name: &str| own.iter().skip_while(|word| *word != name).nth(1).map(String::as_str);
        if let Some(path) = flag("--path") {
            return root().join(path).join("src/main.rs").exists().then_some(None).ok_or("no program is there");
        }
        let name = flag("-p").unwrap_or("vacsim-cli");
        let package = self.0.iter().find(|package| package["name"] == name).ok_or("no such package")?;
        let features: Vec<_> = flag("--features").into_iter().flat_map(|list| list.split(',')).collect();
        if features.iter().any(|feature| package["features"][feature].is_null()) {
            return Err("no such feature");
        }
        let kinds = ["bin", "example", "bench", "test"];
        let chosen = kinds.into_iter().find_map(|kind| Some((kind, flag(&format!("--{kind}"))?)));
        if chosen.is_none() && own[0] != "run" {
            return Ok(None);
        }
        let is_meant = |target: &&Value| match chosen {
            Some((kind, name)) => target["kind"][0] == kind && target["name"] == name,
            None => target["kind"][0] == "bin",
        };
        let [target] = package["targets"].as_array().unwrap().iter().filter(is_meant).collect::<Vec<_>>()[..] else {
            return Err("it means no target, or several");
        };
        let mut needed = target["required-features"].as_array().into_iter().flatten();
        if needed.any(|feature| !features.contains(&feature.as_str().unwrap())) {
            return Err("it lacks a feature that its target needs");
        }
        Ok(Some(passed).filter(|_| target["name"] == "vacsim" && own[0] == "run"))
    }
}
