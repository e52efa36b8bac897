//! The daemon, its HTTP API, and commands that share a store.

use std::io::{BufRead, BufReader, Write};

use crate::support::*;

#[test]
fn commands_give_the_same_results_with_and_without_a_daemon() {
    let transcript = |with_daemon: bool| {
        let site = Site::new();
        let _daemon = with_daemon.then(|| site.serve());
        let tricky = vec![
            doc("copy", words(1, 60)),
            doc("near", edited(&words(2, 60), [59])),
            doc("leak", question(1)),
            json!({}),
        ];
        site.write("in.jsonl", jsonl(&[pages(0..30), tricky].concat()));
        site.write("quiz.jsonl", jsonl(&benchmark(0..3)));
        let lines = "eval add quiz quiz.jsonl --freeze-time 2024-01-01|ingest in.jsonl --verdicts -|check in.jsonl|check quiz.jsonl --json|\
                     explain near|status --json|eval list|snapshot freeze s|snapshot members s|eval impact quiz --json|\
                     snapshot export s --out out|snapshot verify s --export out|permit request --run r --kind train|explain nobody";
        // How many chunks share a commit depends on timing.
        let result = |Ran { code, out, err }| (code, out.split("\"commit\"").next().map(String::from), err);
        (lines.split('|').map(|line| result(site.run(line))).collect::<Vec<_>>(), site.files("out/data"))
    };
    assert_eq!(transcript(true), transcript(false));
}

#[test]
fn an_acknowledged_document_survives_a_kill_and_is_found_over_http() {
    let site = Site::new();
    site.add_eval("quiz", &benchmark(0..3));
    let pretty = format!("{:#}", doc("http://a.test/page", words(1, 100)));
    assert_eq!(site.serve().ask("POST /v1/documents", &pretty).json()["duplicate"], "none");

    let daemon = site.serve();
    let verdict = daemon.ask("POST /v1/check", json!({"text": edited(&words(1, 100), [50])})).json();
    assert_eq!(
        ["duplicate", "duplicateOf", "contamination"].map(|field| string(&verdict[field])),
        ["near", "http://a.test/page", "clean"]
    );
    assert_eq!(daemon.ask("POST /v1/documents", &pretty).json()["duplicate"], "unchanged");
    assert_eq!(daemon.ask("GET /v1/documents/http://a.test/page", "").json()[0]["tokens"], 100);
    site.run("serve").exits(2).says("already");
    assert!(daemon.stop() && !site.path("store/dedupd.sock").exists());
}

#[test]
fn a_stream_is_answered_line_for_line_even_if_its_client_reads_only_at_the_end() {
    let site = Site::new();
    let records: Vec<_> = (0..40_000).map(|id| doc(id, id)).collect();
    let reply = site.serve().send(
        "POST /v1/documents?source=feed",
        "application/x-ndjson",
        (jsonl(&records) + "oops\n").as_bytes(),
    );
    let lines = parse_lines(&reply.body);
    assert_eq!(column(&lines[..40_000], "id"), column(&records, "id"));
    assert_eq!(lines[40_000]["rejected"]["row"], 40_001);
    assert_eq!(site.json("explain 39999")[0]["source"], "feed");
}

#[test]
fn errors_are_problems_that_name_their_cause() {
    let site = Site::new();
    let daemon = site.serve();
    for (request, body, status, cause) in [
        ("POST /v1/check", "{\"text\": ".into(), 400, "not valid JSON"),
        ("POST /v1/check", String::new(), 400, "empty"),
        ("POST /v1/check?profile=poem", "{}".into(), 400, "poem"),
        (
            "POST /v1/documents",
            format!("{{\"text\": \"a\", \"b\": {}{}}}", "[".repeat(200), "]".repeat(200)),
            400,
            "128 levels",
        ),
        ("POST /v1/documents", " ".repeat(65 << 20), 413, "64 MiB"),
        ("POST /v1/snapshots/s", "{\"splits\": 1}".into(), 400, "unknown field"),
        ("GET /v1/snapshots/none", String::new(), 404, "no snapshot"),
        ("GET /v1/nothing", String::new(), 404, "no such route"),
        ("GET /v1/check", String::new(), 405, "method"),
    ] {
        let reply = daemon.ask(request, body);
        assert!(
            reply.status == status && reply.body.contains(cause) && reply.head.contains("application/problem+json"),
            "{reply:?}"
        );
    }
}

#[test]
fn slow_pipes_are_acknowledged_record_by_record_while_other_crawlers_ingest() {
    let site = Site::new();
    let _daemon = site.serve();
    let mut slow = site.command("ingest - --verdicts -").spawn().unwrap();
    let (mut pipe, mut verdicts) = (slow.stdin.take().unwrap(), BufReader::new(slow.stdout.take().unwrap()).lines());
    std::thread::scope(|scope| {
        for crawler in 0..4 {
            let site = &site;
            scope.spawn(move || site.ingest(&pages(500 * crawler..500 * crawler + 1000)));
        }
        for number in 0..3 {
            writeln!(pipe, "{}", doc(format!("slow-{number}"), number)).unwrap();
            assert!(verdicts.next().unwrap().unwrap().contains(&format!("slow-{number}")));
        }
    });
    drop(pipe);
    assert!(slow.wait().unwrap().success());
    assert_eq!(site.json("status")["documents"], 2503);
}

#[test]
fn a_second_command_without_a_daemon_waits_and_says_so() {
    let site = Site::new();
    let mut first = site.command("ingest - --verdicts -").spawn().unwrap();
    writeln!(first.stdin.as_ref().unwrap(), "{}", doc("a", "text")).unwrap();
    BufReader::new(first.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();

    let mut second = site.command("status --json").spawn().unwrap();
    assert!(
        BufReader::new(second.stderr.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap()
            .contains("waiting for another dedupd")
    );
    assert!(first.wait().unwrap().success());
    assert!(String::from_utf8(second.wait_with_output().unwrap().stdout).unwrap().contains("\"documents\": 1"));
}

#[test]
fn a_directory_too_deep_for_a_socket_path_is_served() {
    let (site, data) = (Site::new(), "deep/".repeat(40));
    let mut daemon = site.command(&format!("serve --data {data}")).spawn().unwrap();
    eventually(|| site.path(&data).join("dedupd.sock").exists());
    let ingested = site.pipe(&format!("ingest - --data {data}"), jsonl(&pages(0..2)));
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
    ingested.exits(0).says("2 new");
}
