//! Where a flag's value comes from when it is not given: the environment, and then the configuration file.
//!
//! The file's keys are the flags' names, so the two cannot differ in meaning or in what they accept.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::parser::ValueSource;
use clap::{Command, CommandFactory, FromArgMatches};
use toml::{Table, Value};

use super::Cli;
use super::output::read_text;

const SYSTEM_FILE: &str = "/etc/dedupd/dedupd.toml";
/// The commands whose own flags can be set, each in a table of its name.
const SECTIONS: [&str; 2] = ["serve", "nightly"];
/// A source that names either of these says where the store is, and those below it have no say.
const PLACES: [&str; 2] = ["data", "url"];

fn variable(flag: &str) -> Option<OsString> {
    std::env::var_os(format!("DEDUPD_{}", flag.to_uppercase().replace('-', "_"))).filter(|value| !value.is_empty())
}

pub fn parse() -> Result<Cli> {
    let (command, system) = (Cli::command(), Path::new(SYSTEM_FILE));
    let given = command.clone().get_matches();
    given.subcommand_matches("run").map_or(Ok(()), super::run::require_plain_evals)?;
    let named = given.get_one::<PathBuf>("config").cloned().or_else(|| variable("config").map(PathBuf::from));
    let path = named.or_else(|| system.exists().then(|| system.into()));
    let label = path.as_deref().unwrap_or(system).display().to_string();
    let mut file: Table =
        path.map(|path| read_text(&path)?.parse().context(label.clone())).transpose()?.unwrap_or_default();

    let is_flagged = PLACES.iter().any(|place| given.value_source(place) == Some(ValueSource::CommandLine));
    let is_from_file = !is_flagged && PLACES.iter().all(|place| variable(place).is_none());
    let shared_socket =
        file.get("serve").and_then(|serve| serve.get("socket")?.as_str()).filter(|_| is_from_file).map(PathBuf::from);
    file.retain(|key, _| is_from_file || !PLACES.contains(&key));

    let mut command = command;
    for name in SECTIONS {
        let Value::Table(section) = file.remove(name).unwrap_or(Table::new().into()) else {
            bail!("{label}: {name} must be a table")
        };
        let own =
            with_defaults(command.find_subcommand(name).expect("each section is a command").clone(), section, &[]);
        let own = own.with_context(|| format!("{label}: [{name}]"))?;
        command = command.mut_subcommand(name, |_| own);
    }
    let command = with_defaults(command, file, if is_flagged { &PLACES } else { &[] }).context(label)?;
    let mut cli = Cli::from_arg_matches(&command.get_matches())?;
    (cli.store.is_flagged, cli.store.shared_socket) = (is_flagged, shared_socket);
    Ok(cli)
}

/// Gives each flag but `settled` its variable's value, or else the file's, as its default.
fn with_defaults(mut command: Command, mut file: Table, settled: &[&str]) -> Result<Command> {
    let flags: Vec<_> =
        command.get_arguments().filter_map(|arg| Some((arg.get_long()?.to_owned(), arg.clone()))).collect();
    for (flag, arg) in flags
        .iter()
        .filter(|(flag, _)| !settled.contains(&flag.as_str()) && !["config", "json"].contains(&flag.as_str()))
    {
        let spelled = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from).into();
        let values: Vec<OsString> = match (variable(flag), file.remove(flag)) {
            (Some(value), _) => vec![value],
            (None, Some(Value::Array(items))) => items.into_iter().map(spelled).collect(),
            (None, value) => value.into_iter().map(spelled).collect(),
        };
        if !values.is_empty() {
            let values: Vec<&'static std::ffi::OsStr> = values.into_iter().map(|value| &*value.leak()).collect();
            let trial = Command::new("dedupd").arg(
                clap::Arg::new("value")
                    .long("value")
                    .action(clap::ArgAction::Append)
                    .value_parser(arg.get_value_parser().clone()),
            );
            let arguments = values.iter().map(|value| OsString::from_iter(["--value=".as_ref(), *value]));
            if let Err(error) = trial.no_binary_name(true).try_get_matches_from(arguments) {
                bail!(
                    "{flag}, or its variable, is not valid: {}",
                    std::error::Error::source(&error).map_or_else(|| error.kind().to_string(), ToString::to_string)
                );
            }
            command = command.mut_arg(arg.get_id(), |arg| arg.default_values(values));
        }
    }
    let known: Vec<_> = flags.iter().map(|(flag, _)| flag.as_str()).collect();
    ensure!(
        file.is_empty(),
        "'{}' is no setting; there are {}",
        file.keys().next().expect("it is not empty"),
        known.join(", ")
    );
    Ok(command)
}
