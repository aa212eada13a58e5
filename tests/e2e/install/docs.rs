//! The code that the docs give to copy.

use super::{CLUSTER, app};
use crate::lab::{KEY, Scene, Scratch, run, sample};
use std::process::Command;

const MAIN: &str = r#"package main

import ("context"; "log"; "os"; "time")

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 80*time.Second)
	defer cancel()
	err := Notify(ctx, os.Args[1], []byte(os.Args[2]), os.Args[3], "main", os.Args[4])
	if err != nil {
		log.Fatal(err)
	}
}
"#;

#[test]
fn the_go_sample_tells_an_applied_commit_from_a_broken_one() {
    let dir = Scratch::new();
    let notify = sample("migrating.md", "go", "func Notify");
    let notify = notify.replace("package deploy", "package main");
    dir.write("notify.go", notify);
    dir.write("main.go", MAIN);
    let build = ["build", "-o", "notify", "main.go", "notify.go"];
    run(Command::new("go").current_dir(&*dir).args(build)).ok();

    let scene = Scene::inside(&CLUSTER, "go");
    let repo = app(&scene);
    let bridge = scene.bridge();
    let notify = |key: &str| {
        repo.push(&[]);
        run(Command::new(dir.join("notify")).args([&bridge.url(), key, &repo.name, &repo.head()]))
    };
    scene.change(&repo, &["web"], "2");
    notify("another key").expect(1, &["401"]);
    notify(KEY).ok();
    assert_eq!(scene.value("web"), "2");
    repo.break_folder("web");
    notify(KEY).expect(1, &["422", "map.yaml"]);
}
