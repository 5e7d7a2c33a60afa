//! The tables of docs/command-line.md, which come from the arguments.

use std::{env, fs};

use clap::{Arg, Command};

use crate::args;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/command-line.md");
/// The commands whose flags the page lists.
const TEARDOWNS: [&str; 6] = ["destroy", "plan", "sweep", "prepare", "verify", "reap"];

fn value(arg: &Arg) -> String {
    let name = arg.get_value_names().and_then(<[_]>::first);
    let name = name.map_or(arg.get_id().as_str(), |name| name.as_str());
    name.to_uppercase().replace('|', "\\|")
}

fn command_rows(command: &Command, words: &str) -> String {
    if command.has_subcommands() {
        let rows = |it: &Command| command_rows(it, &format!("{words} {}", it.get_name()));
        return command.get_subcommands().map(rows).collect();
    }
    let operands = command
        .get_positionals()
        .map(|arg| match arg.is_required_set() {
            true => format!(" {}", value(arg)),
            false => format!(" [{}]", value(arg)),
        });
    let required = command.get_opts().filter(|arg| arg.is_required_set());
    let required = required.map(|arg| format!(" --{} {}", arg.get_long().unwrap(), value(arg)));
    let usage = words.trim().to_owned() + &String::from_iter(operands.chain(required));
    format!("| `{usage}` | {} |\n", command.get_about().unwrap())
}

fn flag_row(program: &Command, arg: &Arg) -> String {
    let long = arg.get_long().unwrap();
    let takes = |name: &&str| {
        let mut own = program.find_subcommand(name).unwrap().get_arguments();
        arg.is_global_set() || own.any(|it| it.get_long() == Some(long))
    };
    let on = match TEARDOWNS.into_iter().partition::<Vec<_>, _>(takes) {
        (_, not) if not.is_empty() => "all".to_owned(),
        (on, not) if on.len() <= not.len() => on.join(", "),
        (_, not) => format!("not {}", not.join(", ")),
    };
    let flag = match arg.get_action().takes_values() {
        true => format!("--{long} {}", value(arg)),
        false => format!("--{long}"),
    };
    let default = match arg.get_default_values() {
        [default] => format!(". Default `{}`", default.display()),
        _ => String::new(),
    };
    let mark = if arg.get_env().is_some() { "†" } else { "" };
    format!(
        "| `{flag}`{mark} | {on} | {}{default} |\n",
        arg.get_help().unwrap()
    )
}

fn tables() -> [(&'static str, String); 2] {
    let program = args::table();
    let of = |name| program.find_subcommand(name).unwrap().get_arguments();
    let mut flags: Vec<&Arg> = Vec::new();
    for arg in ["destroy", "plan", "prepare"]
        .into_iter()
        .flat_map(of)
        .chain(program.get_arguments())
    {
        if !arg.is_positional() && flags.iter().all(|it| it.get_id() != arg.get_id()) {
            flags.push(arg);
        }
    }
    flags.sort_by_key(|arg| (arg.is_global_set(), arg.get_help_heading()));
    let flags = flags.into_iter().map(|arg| flag_row(&program, arg));
    [
        (
            "| Command | Does |\n|---|---|\n",
            command_rows(&program, ""),
        ),
        ("| Flag | On | Effect |\n|---|---|---|\n", flags.collect()),
    ]
}

#[test]
fn the_page_has_the_commands_and_flags_as_they_are() {
    let page = fs::read_to_string(PAGE).unwrap();
    let expected = tables()
        .into_iter()
        .fold(page.clone(), |page, (head, rows)| {
            let (before, rest) = page.split_once(head).unwrap();
            let (_, after) = rest.split_once("\n\n").unwrap();
            format!("{before}{head}{rows}\n{after}")
        });
    match env::var_os("UPDATE_DOCS") {
        Some(_) => fs::write(PAGE, expected).unwrap(),
        None => assert!(page == expected, "run this test with UPDATE_DOCS=1"),
    }
}
