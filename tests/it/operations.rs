//! Running unattended: settings, other users, limits, metrics, logs, the nightly job and stopping.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use crate::support::*;

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let site = Site::new();
    site.write(
        "settings.toml",
        "data = \"from-file\"\nmemory = \"128MiB\"\n[nightly]\nsplit = \"50/25/25\"\ngroup-by = [\"id\"]\n",
    );
    let run = |line: &str, variables: &[(&str, &str)]| {
        let mut command = site.command(line);
        finish(
            command.env_remove("DEDUPD_DATA").env("DEDUPD_CONFIG", "settings.toml").envs(variables.to_vec()),
            jsonl(&pages(0..4)).as_bytes(),
        )
    };
    run("ingest -", &[]).exits(0);
    run("ingest -", &[("DEDUPD_DATA", "from-variable")]).exits(0);
    run("ingest - --data from-flag", &[("DEDUPD_URL", "http://127.0.0.1:1")]).exits(0);
    assert!(["from-file", "from-variable", "from-flag"].iter().all(|store| site.path(store).exists()));
    run("status", &[("DEDUPD_MEMORY", "1MiB")]).exits(2).says("at least 64MiB");
    run("status --memory 1GiB", &[("DEDUPD_MEMORY", "1MiB")]).exits(0);
    let splitting = |line| run(line, &[]).exits(0).json()["manifest"]["plan"]["splitting"].clone();
    assert_eq!(
        splitting("nightly --json"),
        json!({"shares": [0.5, 0.25, 0.25], "cutoffs": null, "groupBy": ["id"], "stratify": null})
    );
    assert_eq!(splitting("nightly --json --series b --split 1/0/0")["shares"], json!([1.0, 0.0, 0.0]));

    for (settings, cause) in [
        ("memroy = 1", "'memroy' is no setting"),
        ("[serve]\nlisten = \"x\"", "listen"),
        ("threads = ", "line 1"),
        ("serve = 1", "table"),
    ] {
        site.write("settings.toml", settings);
        run("status", &[]).exits(2).says("settings.toml").says(cause);
    }
}

#[test]
fn a_local_user_has_the_role_that_they_were_given_and_no_more() {
    let site = Site::with(&pages(0..1));
    let uid = rustix::process::geteuid().as_raw();
    let socket = site.path("shared.sock").display().to_string();
    let _daemon = site
        .start(&mut site.command(&format!("serve --listen 127.0.0.1:0 --socket {socket} --allow-user {uid}=ingest")));
    site.pipe(&format!("ingest - --url unix:{socket}"), jsonl(&pages(1..3))).exits(0).says("2 new");
    site.run(&format!("delete 1 --url unix:{socket}")).exits(2).says("needs the role admin");
    site.run("serve --data other --allow-user nobody-here=ingest").exits(2).says("no such user");
}

#[test]
#[ignore = "needs root"]
fn a_crawler_under_another_account_ingests_through_the_shared_socket_alone() {
    let site = Site::with(&pages(0..1));
    let [store, socket] = ["store", "shared.sock"].map(|name| site.path(name).display().to_string());
    site.write(
        "settings.toml",
        format!("data = {store:?}\n[serve]\nsocket = {socket:?}\nallow-user = [\"daemon=ingest\"]\n"),
    );
    std::fs::copy(env!("CARGO_BIN_EXE_dedupd"), site.path("dedupd")).unwrap();
    let as_user = |user: &str, line: &str| {
        let script = format!(
            "chmod 755 .; setpriv --reuid {user} --regid nogroup --clear-groups ./dedupd --config settings.toml {line}"
        );
        finish(site.script("", &script).env_remove("DEDUPD_DATA"), jsonl(&pages(1..3)).as_bytes())
    };
    as_user("daemon", "status").exits(2).says("no daemon answers");
    let _daemon =
        site.start(site.command("serve --listen 127.0.0.1:0 --config settings.toml").env_remove("DEDUPD_DATA"));
    as_user("daemon", "ingest -").exits(0).says("2 new");
    as_user("daemon", "token create --role admin").exits(2).says("needs the role admin");
    as_user("nobody", "status").exits(2).says("token is needed");
    as_user("daemon", "status --data store").exits(2).says("Permission denied");
}

fn stall(site: &Site, head: &str) -> UnixStream {
    let mut stream = UnixStream::connect(site.path("store/dedupd.sock")).unwrap();
    stream.write_all(format!("{head}\r\nHost: a\r\nContent-Length: 900\r\n\r\n{{").as_bytes()).unwrap();
    stream
}

#[test]
fn stalled_clients_hold_up_nobody_else() {
    let site = Site::with(&pages(0..9000));
    site.freeze("s");
    let (token, daemon) = (site.run("token create --role ingest").out, site.serve());
    let calls: Vec<_> = (0..250).map(|_| stall(&site, "POST /v1/documents HTTP/1.1")).collect();
    let mut streams = vec![stall(&site, "GET /v1/snapshots/s/records?split=train HTTP/1.1")];
    streams.extend((1..200).map(|_| stall(&site, "POST /v1/documents HTTP/1.1\r\nContent-Type: application/x-ndjson")));
    streams.iter().for_each(|stream| _ = BufReader::with_capacity(1, stream).read_line(&mut String::new()).unwrap());

    let refused = daemon.send("POST /v1/check", "application/x-ndjson", b"{}");
    assert!(
        refused.status == 429 && refused.head.contains("retry-after") && refused.body.contains("for one caller"),
        "{refused:?}"
    );
    assert_eq!(daemon.ask("POST /v1/documents", doc("single", "text")).json()["duplicate"], "none");
    site.pipe(&format!("ingest - --url http://{} --token {token}", daemon.address), jsonl(&pages(9000..9005))).exits(0);
    site.json("delete 5");
    site.json("snapshot freeze next");
    drop((calls, streams));
    eventually(|| daemon.send("POST /v1/check", "application/x-ndjson", b"{}").status == 200);
}

#[test]
fn calls_past_the_limit_in_flight_get_429() {
    let site = Site::with(&pages(0..1));
    let daemon = site.serve_with_faults("before-check=pause");
    let call = |_| {
        let mut stream = UnixStream::connect(site.path("store/dedupd.sock")).unwrap();
        stream.write_all(b"POST /v1/check HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}").map(|()| stream).unwrap()
    };
    // The question may itself hold a place as the others arrive, so each turn sends one more.
    let mut waiting: Vec<_> = (0..200).map(call).collect();
    eventually(|| {
        waiting.push(call(0));
        daemon.ask("GET /v1/status", "").status == 429
    });
}

#[test]
fn every_route_refuses_a_body_past_the_limits_of_size_and_nesting() {
    let site = Site::with(&pages(0..1));
    let daemon = site.serve();
    let deep =
        format!("{{\"text\": \"a\", \"question\": \"a\", \"x\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    let api = daemon.ask("GET /openapi.json", "").json();
    let takes_a_body =
        api["paths"].as_object().unwrap().iter().filter(|(_, item)| item["post"]["requestBody"].is_object());
    for (path, item) in takes_a_body {
        let request = format!("POST {}", path.replace("{name}", "s").replace("/labels", "/labels?by=person"));
        let reply = daemon.ask(&request, &deep);
        assert_eq!(reply.status, 400, "{request}: {}", reply.body);
        if item["post"]["requestBody"]["content"]["application/json"].is_object() && path != "/v1/backup" {
            let (mut stream, mut status) = (UnixStream::connect(site.path("store/dedupd.sock")).unwrap(), [0; 12]);
            write!(stream, "{request} HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n", 65 << 20).unwrap();
            stream.read_exact(&mut status).unwrap();
            assert!(status.ends_with(b"413"), "{request}");
        }
    }
}

#[test]
fn metrics_follow_what_the_daemon_does() {
    let site = Site::new();
    let daemon = site.serve_with_faults("mid-scan=pause");
    site.ingest(&[pages(0..4), vec![doc("copy", words(0, 60))]].concat());
    site.check_text("hello");
    site.freeze("s --activate");
    let metric = |name: &str| {
        let page = daemon.ask("GET /metrics", "").body;
        let value = page.lines().find_map(|line| line.strip_prefix(&format!("dedupd_{name} ")));
        value.unwrap_or_else(|| panic!("no {name} in {page}")).parse::<f64>().unwrap()
    };
    let expected = [
        ("records_total{mode=\"ingest\",outcome=\"exact\"}", 1.0),
        ("verdicts_total{mode=\"check\",contamination=\"unknown\"}", 1.0),
        ("requests_total{route=\"POST /v1/documents\",status=\"200\"}", 1.0),
        ("request_seconds_count{route=\"POST /v1/check\"}", 1.0),
        ("last_snapshot_exact_duplicate_token_share{series=\"default\"}", 0.2),
        ("last_snapshot_ready{series=\"default\"}", 1.0),
        ("documents", 5.0),
        ("queue_bytes", 0.0),
        ("active_snapshot_usable", 1.0),
    ];
    assert_eq!(expected.map(|(name, _)| (name, metric(name))), expected);
    assert!(
        metric("disk_free_bytes") > metric("disk_needed_bytes")
            && metric("last_snapshot_age_seconds{series=\"default\"}") < 600.0
    );
    site.add_eval("quiz --no-wait", &benchmark(0..1));
    assert_eq!(["fence", "scan_lag_documents", "active_snapshot_usable"].map(metric), [1.0, 5.0, 0.0]);
}

#[test]
fn the_log_can_be_json_and_holds_no_text() {
    let site = Site::new();
    let mut daemon = site.command("serve --log-format json").env("DEDUPD_LOG", "trace").spawn().unwrap();
    eventually(|| site.path("store/dedupd.sock").exists());
    site.pipe("ingest -", format!("{}\n{{\"text\": \"{}", doc("a", words(1, 60)), words(2, 60))).exits(1);
    site.freeze("s");
    daemon.kill().unwrap();
    let log = String::from_utf8(daemon.wait_with_output().unwrap().stderr).unwrap();
    assert_eq!(count(&parse_lines(&log), "action", "snapshot freeze"), 1);
    assert!([1, 2].iter().all(|&seed| !log.contains(&words(seed, 2))));
}

#[test]
fn the_nightly_job_activates_and_prunes_unless_it_is_blocked() {
    let site = Site::with(&pages(0..9));
    let names: Vec<_> = (0..4).map(|_| string(&site.json("nightly --keep 2")["manifest"]["name"])).collect();
    assert_ne!(names[3], names[0], "the name of a pruned snapshot is given again");
    assert!(names[0].len() == "2026-03-01".len() && names[0].starts_with("20"));
    site.ingest(&[plus(doc("made", "up"), json!({"synthetic": true}))]);
    site.run("nightly --keep 1").exits(1).says("BLOCKED").says("maxUnknownProvenanceRate");
    assert_eq!(site.json("status")["activeSnapshot"], names[3]);
    assert_eq!(column(site.json("snapshot list").as_array().unwrap(), "state"), "READY READY BLOCKED");
}

#[test]
fn sigterm_ends_the_daemon_though_a_pipe_is_open_and_a_freeze_hangs() {
    let site = Site::new();
    let daemon = site.serve_with_faults("mid-freeze=pause");
    let mut crawler = site.command("ingest - --verdicts -").spawn().unwrap();
    write!(crawler.stdin.as_ref().unwrap(), "{}", jsonl(&pages(0..1))).unwrap();
    BufReader::new(crawler.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| site.run("snapshot freeze s").exits(2));
        eventually(|| daemon.ask("GET /v1/snapshots/s", "").status == 200);
        assert!(daemon.stop());
    });
    assert_eq!((crawler.wait().unwrap().code(), &site.json("status")["documents"]), (Some(2), &json!(1)));
    site.is_sound();
}
