//! The short forms of the tools in `tools/faults`.

use crate::support::*;

fn passes(tool: &str, arguments: &str) {
    let mut command = python(&format!("tools/faults/{tool}.py"));
    finish(command.args(["--binary", env!("CARGO_BIN_EXE_dedupd")]).args(arguments.split_whitespace()), b"").exits(0);
}

#[test]
#[ignore = "needs Python"]
fn kills_at_random_moments_lose_nothing() {
    passes("kills", "--kills 15");
}

#[test]
#[ignore = "needs Python"]
fn many_clients_beside_freezes_see_no_error() {
    passes("soak", "--minutes 0.2");
}

#[test]
#[ignore = "needs Python, systemd-analyze and strace"]
fn the_units_are_valid_and_hardened_and_their_commands_work() {
    passes("units", "");
}

#[test]
#[ignore = "needs Python with schemathesis"]
fn no_generated_request_gets_a_server_error_or_breaks_the_schema() {
    passes("api", "");
}
