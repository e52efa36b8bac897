//! Tokens, roles, and keeping a hidden set hidden.

use crate::support::*;

const ROLES: [&str; 4] = ["query", "ingest", "builder", "admin"];

/// Every route, with the role that it needs. It is written out here so that a change to one is deliberate.
const ROUTES: &str = "\
    query GET /healthz|query GET /openapi.json|query GET /v1/status|query GET /v1/policy|query POST /v1/check|\
    query GET /v1/documents/{id}|query GET /v1/evals|query GET /v1/snapshots|query GET /v1/snapshots/{name}|\
    query GET /v1/snapshots/{name}/members/{id}|query GET /v1/snapshots/{name}/diff/{other}|query GET /v1/models/{name}|query GET /v1/models|\
    ingest POST /v1/documents|builder POST /v1/scan|builder POST /v1/snapshots/{name}|builder GET /v1/snapshots/{name}/members|\
    builder POST /v1/snapshots/{name}/verify|builder GET /v1/snapshots/{name}/columns|builder GET /v1/snapshots/{name}/records|\
    builder POST /v1/snapshots/{name}/exports|builder POST /v1/snapshots/{name}/activate|builder POST /v1/snapshots/{name}/recertify|\
    builder POST /v1/rollback|builder POST /v1/prune|builder POST /v1/audit|builder POST /v1/permits|\
    builder POST /v1/permits/{permit}/check|builder POST /v1/models|admin POST /v1/evals/{name}|admin GET /v1/evals/{name}/impact|\
    admin POST /v1/evals/{name}/approvals|admin POST /v1/evals/{name}/retire|admin GET /v1/decisions|admin POST /v1/tokens|\
    admin GET /v1/tokens|admin DELETE /v1/tokens/{name}|query GET /metrics|query GET /v1/shadows|query GET /v1/shadows/{name}|\
    query GET /v1/snapshots/{name}/report|query GET /v1/snapshots/{name}/report.html|query GET /v1/reviews|\
    builder GET /v1/shadows/{name}/changes|builder POST /v1/shadows/{name}/notes|builder POST /v1/reviews/samples|\
    builder GET /v1/reviews/pairs|builder GET /v1/reviews/pairs/{pair}|builder POST /v1/reviews/labels|admin POST /v1/shadows|\
    admin POST /v1/shadows/{name}/promote|admin POST /v1/shadows/{name}/discard|admin POST /v1/deletions|admin POST /v1/backup|\
    admin POST /v1/doctor|admin POST /v1/evals/{name}/dismissals|admin GET /v1/pack";

fn routes() -> impl Iterator<Item = (&'static str, &'static str)> {
    ROUTES.split('|').map(|route| route.split_once(' ').unwrap())
}

fn filled(route: &str) -> String {
    route
        .replace("{name}", "s")
        .replace("{other}", "s")
        .replace("{id}", "leak")
        .replace("{permit}", "p")
        .replace("{pair}", "p")
        + if route.ends_with("/records") { "?split=train" } else { "" }
}

fn tokens(site: &Site) -> [String; 4] {
    ROLES.map(|role| site.run(&format!("token create --role {role} --name {role}")).exits(0).out.trim().into())
}

#[test]
fn every_route_answers_each_role_as_listed_and_nobody_without_a_token() {
    let site = Site::new();
    let (tokens, daemon) = (tokens(&site), site.serve());
    let api = daemon.ask("GET /openapi.json", "").json();
    let described = api["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
        item.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    assert_eq!(described.collect::<std::collections::BTreeSet<_>>(), routes().map(|(_, route)| route.into()).collect());

    for (needed, route) in routes() {
        for stranger in [None, Some("dedupd_guess")] {
            assert_eq!(daemon.ask_over_tcp(stranger, &filled(route), "").status, 401, "{route}");
        }
        for (role, token) in ROLES.into_iter().zip(&tokens) {
            let reply = daemon.ask_over_tcp(Some(token), &filled(route), "");
            assert!(
                ![401, 405, 500].contains(&reply.status) && !reply.body.contains("no such route"),
                "{route} {reply:?}"
            );
            assert_eq!(
                reply.status != 403,
                needed == "query" || role == needed || role == "admin",
                "{role} on {route}"
            );
        }
    }
}

#[test]
fn the_cli_works_over_tcp_until_its_token_is_revoked() {
    let site = Site::new();
    let ([_, crawler, builder, _], daemon) = (tokens(&site), site.serve());
    let remote = |token: &str, line: &str| {
        site.pipe(&format!("{line} --url http://{} --token {token}", daemon.address), jsonl(&pages(0..9)))
    };
    remote(&crawler, "ingest -").exits(0).says("9 new");
    remote(&crawler, "snapshot freeze s").exits(2).says("needs the role builder");
    remote(&builder, "snapshot freeze s").exits(0);
    remote(&builder, "snapshot export s --out out").exits(0);
    assert_eq!(site.exported("out", "").len(), 9);
    site.run("log").says("token:builder");

    site.json("token revoke ingest");
    remote(&crawler, "ingest -").exits(2).says("revoked");
    assert_eq!(column(site.json("token list").as_array().unwrap(), "name"), "admin builder query");
    assert!(site.files("store").values().all(|bytes| memchr::memmem::find(bytes, builder.as_bytes()).is_none()));
}

#[test]
fn a_hidden_members_text_is_nowhere_to_be_found() {
    let site = Site::with(&[pages(0..5), vec![doc("leak", planted(&question(1)))]].concat());
    let (tokens, daemon) = (tokens(&site), site.serve());
    let (secret, mut members) = (question(0), benchmark(0..2));
    members.push(json!({"id": "q2", "html": format!("<p>{secret}</p>")}));
    let mut seen = site.add_eval("quiz", &members).to_string();
    site.add_eval("open --access public", &benchmark(5..6));
    // Mistakes in registering must not echo it either.
    for bad in [format!("\"{secret}\""), format!("{{\"{secret}\": 1}}"), format!("{{\"question\": \"{secret}\" oops")] {
        seen += &site.pipe("eval add bad -", bad).exits(2).err;
    }
    seen += &site.pipe("eval add bad - --input-format csv", format!("{secret},1\n{secret},2\n")).exits(2).err;
    site.freeze("s");
    site.json("snapshot export s --out out");
    seen += &(site.run("eval impact quiz --json").out + &site.run("log").out + &jsonl(&site.exported("out", "")));

    let mut replies = String::new();
    for token in &tokens[..3] {
        for (_, route) in routes().filter(|(_, route)| *route != "POST /v1/documents") {
            let body = if route == "POST /v1/check" { doc("probe", &secret).to_string() } else { String::new() };
            replies += &daemon.ask_over_tcp(Some(token), &filled(route), body).body;
        }
    }
    assert!(replies.contains("\"contaminated\"") && !replies.contains("\"q0\"") && !replies.contains("\"q1\""));
    let matched = |token: &str, text| {
        daemon.ask_over_tcp(Some(token), "POST /v1/check", doc("a", text)).json()["matches"][0].clone()
    };
    let details = |found: Value| ["member", "score", "span"].map(|field| !found[field].is_null());
    assert_eq!(
        [matched(&tokens[0], &secret), matched(&tokens[3], &secret), matched(&tokens[0], &question(5))].map(details),
        [[false; 3], [true; 3], [true; 3]]
    );

    // Until it is flushed, RocksDB's log holds every row uncompressed.
    let mut files = site.files("");
    assert!(
        site.read("daemon.log").contains("DEBUG")
            && files.values().any(|bytes| memchr::memmem::find(bytes, b"q2").is_some())
    );
    files.extend([("replies".into(), replies.clone().into()), ("output".into(), seen.into())]);
    for word in secret.split(' ').filter(|word| word.len() >= 7) {
        assert_eq!(
            files.iter().find(|(_, bytes)| memchr::memmem::find(bytes, word.as_bytes()).is_some()).map(|file| file.0),
            None
        );
    }
    assert!(!replies.contains(&excerpt(&question(1), 0..2)), "nor is a quarantined document's text served");
}

#[test]
fn reports_on_a_field_show_nothing_of_a_quarantined_document() {
    let site = Site::with(&[
        doc("plain", "plain"),
        plus(doc("a", question(0)), json!({"source": "a"})),
        plus(doc("b", question(0)), json!({"source": "b"})),
    ]);
    site.add_eval("quiz", &benchmark(0..1));
    let audit =
        site.serve().ask("POST /v1/audit", json!({"sources": {"a": "train", "b": "test"}, "groupBy": ["text"]})).json();
    let reports = json!([site.json("snapshot freeze s --stratify text"), audit]).to_string();
    assert!(
        reports.contains("plain") && reports.contains("group:text") && !reports.contains(&excerpt(&question(0), 0..2))
    );
}

#[test]
fn below_admin_a_right_choice_and_a_wrong_one_get_the_same_reply() {
    let member = |question: &str| json!({"id": "x", "question": question, "choices": ["red fox", "tan owl"], "answer": "tan owl"});
    let members = [member(&question(0)), member("Who hunts")];
    let site = Site::with(&members);
    site.add_eval("quiz", &members);
    let (tokens, daemon) = (tokens(&site), site.serve());
    for member in members {
        let guesses = |answer: &str| {
            let asked = json!({"id": "x", "question": member["question"], "answer": answer});
            [plus(member.clone(), json!({"answer": answer})), asked].map(|guess| {
                plus(daemon.ask_over_tcp(Some(&tokens[0]), "POST /v1/check", guess).json(), json!({"key": ""}))
            })
        };
        let right = guesses("tan owl");
        assert_eq!(right, guesses("red fox"));
        assert_eq!([&right[1]["contamination"], &right[1]["matches"]], [&json!("contaminated"), &json!([])]);
    }
    let explained = daemon.ask_over_tcp(Some(&tokens[0]), "GET /v1/documents/x", "").json();
    assert_eq!(explained[0]["canonicalHash"], "");
}

#[test]
fn a_token_that_keeps_guessing_at_a_hidden_set_is_logged_and_refused() {
    let site = Site::new();
    site.add_eval("quiz", &benchmark(0..1));
    let (tokens, daemon) = (tokens(&site), site.serve());
    let check = |token: &str, text: String| {
        let line = format!("check - --json --url http://{} --token {token}", daemon.address);
        site.pipe(&line, jsonl(&vec![doc("guess", text); 1100]))
    };
    assert_eq!(count(&check(&tokens[0], question(0)).lines(), "contamination", "contaminated"), 1100);
    let guess = || excerpt(&question(0), 5..18);
    assert!((90..=100).contains(&count(&check(&tokens[0], guess()).lines(), "contamination", "unknown")));
    let refused = daemon.ask_over_tcp(Some(&tokens[0]), "POST /v1/check", doc("a", "hello"));
    assert!(refused.status == 403 && refused.body.contains("limit of 1000 partial"));
    site.run("log").says("token:query").says("hits on hidden sets").says("denied");
    assert_eq!(count(&check(&tokens[3], guess()).lines(), "contamination", "contaminated"), 1100);
}
