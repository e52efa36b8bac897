//! `eval`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::connect::StoreOptions;
use super::feed::send_whole;
use super::output::{Output, facts, render};
use super::{Exit, progress};
use crate::engine::{Progress, Registration};
use crate::evals::{FieldUse, MemberFields, Pack, SetOptions};
use crate::gate::Impact;
use crate::http::{ApprovalRequest, Client, Names, Packing, Request, Wait};
use crate::input::{InputOptions, Inputs};
use crate::report::tables;
use crate::report::words::{count, some_of, word};
use crate::store::{Access, EvalSet};

#[derive(clap::Subcommand)]
pub enum Eval {
    /// Register a set, advance the fence, and scan what is stored
    #[command(after_help = "Example: dedupd eval add gsm8k test.jsonl --access public")]
    Add(Box<Add>),
    /// List every version of every set
    #[command(after_help = "Example: dedupd eval list")]
    List,
    /// Show the members that leaked, and the snapshots and models that this affects
    #[command(after_help = "Example: dedupd eval impact gsm8k --list clean > clean-ids.txt")]
    Impact {
        /// The set; NAME@VERSION for one that is not its latest
        name: String,
        /// Print only these members' ids, one a line
        #[arg(long, value_name = "MEMBERS")]
        list: Option<Members>,
        /// The most leaks to list [default: 20, or 1000 with --json]
        #[arg(long, value_name = "N")]
        most_leaks: Option<u32>,
    },
    /// Let snapshots keep documents that overlap a set
    #[command(after_help = "Example: dedupd eval approve mmlu page-17 --reason \"quotes the constitution\"")]
    Approve {
        /// The set
        name: String,
        #[command(flatten)]
        request: ApprovalRequest,
    },
    /// Rule that documents' matches with a set were false; refused for a whole member found verbatim
    #[command(after_help = "Example: dedupd eval dismiss mbpp page-17 --reason \"a stock sentence of a manual\"")]
    Dismiss {
        /// The set
        name: String,
        #[command(flatten)]
        request: ApprovalRequest,
    },
    /// Stop protecting a set, which advances the fence; scores that it made void stay void
    #[command(after_help = "Example: dedupd eval retire gsm8k@1")]
    Retire {
        /// The set; NAME@VERSION for one version alone
        name: String,
    },
    /// Write sets' fingerprints to a file, with which `check` and `run` need no store
    #[command(after_help = "Example: dedupd eval pack gsm8k mmlu --out evals.pack")]
    Pack {
        /// The sets [default: all public sets]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// The file to write, which only its owner can read
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Pack the hidden sets that are named, although their text can be recovered from the file; this is logged
        #[arg(long)]
        reveal_hidden: bool,
    },
    /// Wait for the scan of newly added sets to end
    #[command(after_help = "Example: dedupd eval wait")]
    Wait,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Members {
    Leaked,
    Clean,
    Unknown,
}

#[derive(clap::Args)]
pub struct Add {
    /// The set's name
    name: String,
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Return once the fence has advanced, and leave the scan to the daemon or to `eval wait`
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    set: SetOptions,
    #[command(flatten)]
    fields: MemberFields,
    #[command(flatten)]
    files: InputOptions,
}

impl Eval {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        match self {
            Self::Add(add) => {
                let (inputs, client) = (Inputs::find(&add.paths, &add.files)?, store.connect(Access::Create)?);
                let registration = register(&client, &add.name, (inputs, &add.files), (&add.set, &add.fields))?;
                let mut leaked = String::new();
                if !add.no_wait {
                    wait_for_scan(&client)?;
                    leaked = describe_leak(
                        &client.call(Request::get(&["evals", &add.name, "impact"]).query(&[("limit", 0)]))?,
                    );
                }
                output.show(&registration, |registration| describe_registration(registration) + &leaked)
            }
            Self::List => output
                .show(&store.connect(Access::Read)?.call::<Vec<_>>(Request::get(&["evals"]))?, |sets| {
                    describe_sets(sets)
                }),
            Self::Impact { name, list, most_leaks } => {
                let request = Request::get(&["evals", &name, "impact"])
                    .query(&[("limit", most_leaks.unwrap_or(if output.json { 1000 } else { 20 }))]);
                let impact: Impact = store.connect(Access::Read)?.call(request)?;
                match list {
                    Some(Members::Leaked) => output.show(&impact.leaked_members, |ids| ids.join("\n")),
                    Some(Members::Clean) => output.show(&impact.clean_members, |ids| ids.join("\n")),
                    Some(Members::Unknown) => output.show(&impact.unknown_members, |ids| ids.join("\n")),
                    None => output.show(&impact, describe_impact),
                }?;
                Ok(impact.has_leak().map_or(Exit::Unknown, |has_leak| Exit::yes_if(!has_leak)))
            }
            Self::Approve { name, request } => {
                let keys: Names =
                    store.connect(Access::Write)?.call(Request::post(&["evals", &name, "approvals"]).json(&request))?;
                output.show(&keys, |keys| format!("Approved {}. The next snapshot may keep them.", some_of(&keys.0)))
            }
            Self::Dismiss { name, request } => {
                let request = Request::post(&["evals", &name, "dismissals"]).json(&request);
                let keys: Names = store.connect(Access::Write)?.call(request)?;
                output.show(&keys, |keys| {
                    format!("Dismissed {}. They void no score, and the next snapshot may keep them.", some_of(&keys.0))
                })
            }
            Self::Retire { name } => output.show(
                &store.connect(Access::Write)?.call::<Vec<_>>(Request::post(&["evals", &name, "retire"]))?,
                |sets| describe_sets(sets),
            ),
            Self::Pack { names, out, reveal_hidden } => {
                let client = store.connect(if reveal_hidden { Access::Write } else { Access::Read })?;
                let request = Request::get(&["pack"]).query(&Packing { set: names, reveal_hidden });
                let pack = Pack::from_reader("the pack", client.open(request)?)?;
                pack.write(&out)?;
                let Pack { fence, store_fence, omitted, .. } = pack;
                let evals = Vec::from_iter(pack.sets());
                let summary = json!({"fence": fence, "storeFence": store_fence, "omitted": omitted, "evals": evals});
                output.show(&summary, |_| format!("Wrote {}. {}", out.display(), pack.claim()))
            }
            Self::Wait => wait_for_scan(&store.connect(Access::Write)?).map(|()| Exit::Yes),
        }
    }
}

/// Adds a set without waiting for its scan. If any file fails, the upload is given up and nothing is added.
pub fn register(
    client: &Client,
    name: &str,
    (mut inputs, options): (Inputs, &InputOptions),
    (set, fields): (&SetOptions, &MemberFields),
) -> Result<Registration> {
    ensure!(!inputs.files.is_empty(), "no file of a known format was found for the set '{name}'");
    ensure!(
        inputs.unknown.is_empty(),
        "the set '{name}' was not added, because the members in files of no known format would go unprotected: {}. \
         Name the set's files one by one, or give --input-format",
        some_of(&inputs.unknown)
    );
    let is_about_the_set = |label: &str| {
        let file = label.rsplit('/').next().unwrap_or_default().to_lowercase();
        matches!(file.split('.').next(), Some("readme" | "license" | "licence"))
    };
    if !inputs.files.iter().all(|input| is_about_the_set(&input.label)) {
        inputs.files.retain(|input| !is_about_the_set(&input.label));
    }
    let request = Request::post(&["evals", name]).query(set).query(fields).query(&Wait { wait: Some(0) });
    send_whole(client, request, (inputs, options), "The set was not added")
}

pub fn wait_for_scan(client: &Client) -> Result<()> {
    let mut bar = None;
    while let Some(scan) = client
        .call::<Option<Progress>>(Request::post(&["scan"]).query(&Wait { wait: Some(u32::from(bar.is_some())) }))?
    {
        if let Some(cause) = scan.failure {
            bail!("the scan failed: {cause}. No snapshot can pass until `dedupd eval wait` finishes it");
        }
        bar.get_or_insert_with(|| progress::documents("Scanning", scan.total.into())).set_position(scan.scanned.into());
    }
    Ok(())
}

pub fn describe_registration(registration: &Registration) -> String {
    let Registration { eval, added, fence, verbatim_only, unfindable, fields, self_test } = registration;
    let listed = |ids: &[String]| {
        if ids.is_empty() { String::new() } else { format!("{} ({})", count(ids.len() as u64), some_of(ids)) }
    };
    let roles = fields.iter().filter(|field| !field.roles.is_empty()).map(|FieldUse { field, roles }| {
        format!("{field} ({})", roles.iter().map(word).collect::<Vec<_>>().join(", "))
    });
    let unread = fields.iter().filter(|field| field.roles.is_empty()).map(|field| field.field.as_str());
    let [page, chat, escaped] = [self_test.page, self_test.chat, self_test.escaped_json].map(count);
    facts([
        (
            if *added { "Added" } else { "Unchanged" },
            format!("{}: {} members, {}, fence {fence}", eval.label(), count(eval.members), word(eval.access)),
        ),
        ("Fields", roles.collect::<Vec<_>>().join(", ")),
        ("Bookkeeping", unread.collect::<Vec<_>>().join(", ")),
        ("Self-test", format!("found {page} in a page, {chat} in a chat and {escaped} as escaped JSON")),
        ("Found only verbatim", listed(verbatim_only)),
        ("Unprotected", listed(unfindable)),
    ])
}

fn describe_leak(Impact { eval, documents, fragments, leaked_members, .. }: &Impact) -> String {
    let mut sentences = Vec::new();
    if documents > fragments {
        let members = count(leaked_members.len() as u64);
        sentences.push(format!("{} stored documents hold {members} of its members.", count(documents - fragments)));
    }
    if *fragments > 0 {
        sentences.push(format!("{} stored documents hold only a fragment.", count(*fragments)));
    }
    if *documents > 0 {
        sentences.push(format!("`dedupd eval impact {}` names the snapshots and models.", eval.name));
    }
    sentences.join(" ")
}

fn describe_sets(sets: &[EvalSet]) -> String {
    render(&tables::sets(sets))
}

fn describe_impact(impact: &Impact) -> String {
    let parts = tables::impact(impact);
    let parts = parts.iter().filter(|part| !part.rows.is_empty()).map(render);
    parts.chain([impact.next_steps.join("\n")]).collect::<Vec<_>>().join("\n")
}
