//! The commands that the README and the manual show, and the help.

use std::path::Path;

use crate::support::*;

/// Runs a page's `console` blocks in order, and compares what each command prints with the lines shown under it.
fn run_page(page: &str) {
    let (site, root) = (Site::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    std::os::unix::fs::symlink(root.join("docs"), site.path("docs")).unwrap();
    let page = std::fs::read_to_string(root.join(page)).unwrap();
    let blocks = page.split("```console").skip(1).map(|block| block.split("\n```").next().unwrap());
    let steps: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(!steps.is_empty());
    for step in steps {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        let ran = finish(site.script("", &line.replace("tools/run", "dedupd run")).env_remove("DEDUPD_DATA"), b"");
        let printed = ran.out + &ran.err;
        let mut lines = printed.lines();
        assert!(
            ran.code < 2 && shown.lines().filter(|&line| line != "…").all(|shown| lines.any(|line| line == shown)),
            "$ {line}\n{printed}"
        );
    }
}

#[test]
fn the_ticket_example_runs_as_shown() {
    run_page("docs/audit.md");
}

#[test]
fn the_leak_example_runs_as_shown() {
    run_page("docs/gate.md");
}

#[test]
fn the_readme_runs_as_shown() {
    run_page("README.md");
}

#[test]
fn the_trial_of_a_policy_runs_as_shown() {
    run_page("docs/policies.md");
}

/// A store and the files that the `sh` blocks speak of.
fn furnished() -> Site {
    let page =
        |seed| plus(doc(format!("page-{seed}"), words(seed, 60)), json!({"url": format!("https://site{seed}.org/")}));
    let mut pages: Vec<_> = (0..40).map(page).collect();
    pages.push(plus(doc("copy", edited(&words(0, 60), [59])), json!({"source": "withdrawn-site"})));
    let site = Site::with(&pages);
    site.add_eval("gsm8k", &benchmark(0..3));
    site.add_eval("holdout --access public", &benchmark(3..6));
    for (name, records) in [("crawl/0.jsonl", &pages[..]), ("train.jsonl", &pages[..30]), ("test.jsonl", &pages[30..])]
    {
        site.write(name, jsonl(records));
    }
    ["gsm8k-test.jsonl", "FILE", "docs/examples/quiz.jsonl"]
        .iter()
        .for_each(|name| site.write(name, jsonl(&benchmark(0..3))));
    site
}

#[test]
fn no_command_in_a_shell_block_fails() {
    // A daemon is started in the background and waited for, and only an error counts as a failure.
    const PRELUDE: &str = r#"set -e
        trap 'kill $daemon 2>/dev/null || true' EXIT
        crawler() { cat crawl/0.jsonl; }
        dedupd() {
            case "$*" in
            *serve*) env dedupd "$@" 2>daemon.log >&2 & daemon=$!
                until grep -qs listening daemon.log; do kill -0 $daemon; sleep 0.02; done ;;
            *) env dedupd "$@" || [ $? != 2 ] ;;
            esac
        }
    "#;
    let (root, mut blocks) = (Path::new(env!("CARGO_MANIFEST_DIR")), 0);
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.is_file()).chain([root.join("README.md")]) {
        for block in std::fs::read_to_string(page).unwrap().split("```sh\n").skip(1) {
            let is_ours =
                |line: &&str| ["dedupd ", "curl ", "crawler ", "token="].iter().any(|start| line.starts_with(start));
            let script = Vec::from_iter(block.split("```").next().unwrap().lines().filter(is_ours)).join("\n");
            if script.is_empty() {
                continue;
            }
            let (site, free) = (furnished(), std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
            if script.contains("review sample") {
                site.freeze("2026-03-01");
            }
            let script = script
                .replace("serve &", "serve")
                .replace("7420 &", "7420")
                .replace("127.0.0.1:7420", &free.to_string())
                .replace(" /", " ./");
            finish(&mut site.script("", &(PRELUDE.to_owned() + &script)), b"").exits(0);
            blocks += 1;
        }
    }
    assert!(blocks >= 10, "{blocks}");
}

#[test]
fn every_command_has_a_man_page_an_example_and_a_word_on_each_argument() {
    let site = Site::new();
    site.run("manpages man").exits(0);
    site.run("completions bash").exits(0).says("recertify");
    let pages = site.files("man");
    assert!(pages.contains_key("dedupd-snapshot-freeze.1"));
    for page in pages.keys() {
        let command = page.trim_start_matches("dedupd").trim_end_matches(".1").replace('-', " ");
        let help = site.run(&format!("{command} -h")).exits(0).says("Example: ").out;
        let is_bare = |line: &&str| line.starts_with("  <") && line.split_whitespace().count() == 1;
        assert_eq!(help.lines().find(is_bare), None, "{command}");
    }
}
