//! The web page: who may see it, what it never shows, and a real browser at work on it.

use crate::support::*;

const MARKUP: &str = "<img src=x onerror=document.title='run'><script>run()</script>";
const PAGES: [&str; 9] = [
    "",
    "/snapshots",
    "/snapshots/s",
    "/snapshots/shadow-loose",
    "/evals",
    "/evals/quiz",
    "/policies",
    "/check",
    "/review",
];

/// Markup stands wherever a user can put it, and one pair of near duplicates holds a benchmark's question.
fn site() -> Site {
    let fields = json!({"source": MARKUP, "language": MARKUP});
    let pair = |text: String, id: u64| {
        [doc(format!("{MARKUP}{id}"), &text), doc(format!("{MARKUP}{id}b"), format!("{text} {MARKUP}"))]
    };
    let texts = (0..4).map(|seed| format!("{MARKUP} {}", words(seed, 200))).chain([planted(&question(0))]);
    let site = Site::with(
        &texts
            .zip(0..)
            .flat_map(|(text, id)| pair(text, id))
            .map(|record| plus(record, fields.clone()))
            .collect::<Vec<_>>(),
    );
    site.freeze("early");
    site.json("review sample");
    site.add_eval("quiz", &[json!({"id": MARKUP, "question": question(0)})]);
    site.freeze("s --stratify source --series other --activate");
    site.policy("loose", json!({"decisionThreshold": 0.75}));
    site.json("policy shadow loose.json");
    finish(site.command("policy note loose").arg(MARKUP), b"").exits(0);
    site
}

fn token(site: &Site, role: &str) -> String {
    site.run(&format!("token create --role {role} --name {role}")).exits(0).out.trim().into()
}

#[test]
fn pages_need_a_session_and_its_role_and_forms_must_come_from_the_page() {
    let site = site();
    let daemon = site.serve();
    let from = |origin: &str, cookie: &str| format!("Host: here:1\r\nOrigin: http://{origin}\r\nCookie: {cookie}\r\n");
    let sign_in = |token: &str| {
        let reply = daemon.browse("POST /ui/sign-in", &from("here:1", ""), &format!("token={token}"));
        assert!(!reply.head.contains(token));
        reply.head.split_once("set-cookie: ").map(|(_, rest)| rest.split(';').next().unwrap().to_owned())
    };
    assert_eq!(sign_in("dedupd_guess"), None);
    let [reader, admin] = ["query", "admin"].map(|role| sign_in(&token(&site, role)).unwrap());
    let visit = |page: &str, cookie: &str| daemon.browse(&format!("GET /ui{page}"), &from("here:1", cookie), "");
    for page in PAGES {
        assert_eq!(visit(page, "dedupd-session=guess").status, 303);
        assert_eq!(
            visit(page, &reader).status,
            if ["/evals/quiz", "/review"].contains(&page) { 403 } else { 200 },
            "{page}"
        );
        let shown = visit(page, &admin);
        assert!(
            shown.status == 200 && !shown.body.contains("<img") && !shown.body.contains(&excerpt(&question(0), 0..2)),
            "{page}"
        );
    }
    assert_eq!(
        daemon.browse("GET /v1/status", &from("here:1", &admin), "").status,
        401,
        "a session opens only the page"
    );
    assert_eq!(daemon.browse("POST /ui/review/sample", &from("here:2", &admin), "").status, 403);
    assert_eq!(daemon.browse("POST /ui/review/sample", &from("here:1", &reader), "").status, 403);
    let check = |cookie| {
        daemon
            .browse("POST /ui/check", &from("here:1", cookie), &format!("text={}", question(0).replace(' ', "+")))
            .body
    };
    assert!(
        check(&admin).contains("onerror") && !check(&reader).contains("onerror"),
        "only an admin learns the member"
    );

    site.json("token revoke query");
    daemon.browse("POST /ui/sign-out", &from("here:1", &admin), "");
    assert_eq!([visit("", &reader).status, visit("", &admin).status], [303, 303]);
}

#[test]
#[ignore = "needs Python and Chromium"]
fn a_browser_signs_in_checks_a_text_labels_a_pair_and_sees_the_rate_change() {
    let site = site();
    let daemon = site.serve();
    let plan = json!({"address": daemon.address, "token": token(&site, "admin"), "pages": PAGES, "markup": MARKUP, "secret": question(0), "copy": words(0, 200)});
    finish(&mut python("tests/browser.py"), plan.to_string().as_bytes()).exits(0);
    let rates = site.json("review show");
    assert_eq!(
        rates.as_array().unwrap().iter().map(|rates| rates["labelledByPeople"].as_u64().unwrap()).sum::<u64>(),
        8
    );
    assert!(site.json("snapshot show s")["metrics"]["reviewAgreementRate"].is_f64());
}
