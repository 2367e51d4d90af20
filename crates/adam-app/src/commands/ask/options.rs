//! Adjusts the options of a command that was parsed from a sentence.

use adam_core::error::Error;
use adam_import::files::expand_home;
use adam_storage::{
    lake::RunMetadata,
    store::Store,
    workspace::{Workspace, is_same_file},
};

use crate::{
    commands::{Command, portfolio::PortfolioAction},
    engine::Engine,
    options::InputFile,
    services::{
        option_check::reject_option,
        portfolio::SAMPLE_NAME,
        run_index::{find_origin, load_run_metadata},
    },
};

/// Removes table options that no input uses. A follow-up inherits the last run's options, and
/// may omit the table that they applied to.
pub(super) fn drop_unused_table_options(workspace: &Workspace, words: Vec<String>) -> Vec<String> {
    let Ok(command) = Command::from_words(&words) else {
        return words;
    };
    let Command::Run(run) = &command else {
        return words;
    };
    let usable = command
        .as_args()
        .list_table_inputs(workspace)
        .filter_read_options(&run.scenario_options.read_options);
    if usable == run.scenario_options.read_options {
        return words;
    }
    let mut run = run.clone();
    run.scenario_options.read_options = usable;
    run.to_words()
}

/// Adds `ask --portfolio` to a command that accepts a portfolio and names none. Fails if the
/// command would answer from a stored run of another portfolio.
pub(super) fn apply_default_portfolio(
    engine: &Engine,
    mut words: Vec<String>,
    portfolio: Option<&InputFile>,
) -> Result<Vec<String>, Error> {
    let (Some(portfolio), Ok(command)) = (portfolio, Command::from_words(&words)) else {
        return Ok(words);
    };
    let run_name = match &command {
        Command::Why(why_args) => &why_args.run,
        Command::Show(show) => &show.run,
        Command::Risk(risk) => &risk.run,
        Command::Hedge(hedge) if hedge.returns.is_none() => {
            hedge.runs.first().map_or("last", String::as_str)
        }
        Command::Portfolio(args)
            if matches!(
                args.action,
                None | Some(PortfolioAction::Show { file: None, .. })
            ) =>
        {
            words.extend((words.len() == 1).then(|| "show".to_owned()));
            words.push(portfolio.0.clone());
            return Ok(words);
        }
        _ => {
            let extended = [&words[..], &["--portfolio".to_owned(), portfolio.0.clone()]].concat();
            let is_named = words.iter().any(|word| word == "--portfolio");
            let is_accepted = !is_named && Command::from_words(&extended).is_ok();
            return Ok(if is_accepted { extended } else { words });
        }
    };
    let run = load_run_metadata(engine, run_name)?;
    if is_run_of_portfolio(&engine.store, &run, portfolio)? {
        return Ok(words);
    }
    let reason = format!(
        "the answer is from run {}, whose portfolio is {}",
        run.run_id, run.inputs.portfolio.name
    );
    Err(reject_option("--portfolio", &reason)
        .with_hint("Run a scenario on this portfolio first, or leave out --portfolio.")
        .into())
}

fn is_run_of_portfolio(
    store: &Store,
    run: &RunMetadata,
    portfolio: &InputFile,
) -> Result<bool, Error> {
    let name = &run.inputs.portfolio.name;
    if portfolio.is_sample_portfolio() {
        return Ok(name == SAMPLE_NAME);
    }
    let origin = find_origin(store, run)?;
    let directory = origin.map(|origin| origin.directory).unwrap_or_default();
    Ok(is_same_file(
        &directory.join(name),
        &expand_home(&portfolio.0),
    ))
}
