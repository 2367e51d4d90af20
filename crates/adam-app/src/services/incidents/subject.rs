//! Resolves a command's source and options into an [`InvestigationSubject`], and identifies the
//! options that are still missing.

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    error::Error,
    names::{self, normalize_name},
    read_options::ReadOptions,
};
use adam_import::files::expand_home;
use adam_investigation::subject::{
    InvestigationProfile, InvestigationSubject, is_database, redact_passwords,
};
use adam_render::{
    Block,
    format::{format_command_line, format_list},
};

use crate::{
    context::CommandContext,
    engine::Engine,
    options::{InputFile, MetricOptions, RootCauseOptions},
    services::{
        incidents::{
            anomalies::ANOMALIES,
            investigations::INVESTIGATIONS,
            profiles::{list_profile_names, load_table_profile},
            tables::{TableSources, is_run},
        },
        option_check::{TableInputs, reject_given_options, reject_option},
        run_index::find_run,
    },
};

/// The number of choices that a hint lists; a heuristic.
const MAX_LISTED_CHOICES: usize = 12;

/// An option that was not given and cannot be inferred from the table.
pub(crate) struct MissingOption {
    pub option: &'static str,
    pub question: &'static str,
    pub choices: Vec<String>,
}

impl MissingOption {
    fn to_diagnostic(&self, source: &str) -> Diagnostic {
        let choices = self
            .choices
            .iter()
            .map(|choice| format_command_line(std::slice::from_ref(choice)));
        let diagnostic = SourceLocation::from_file(&redact_passwords(source))
            .build_diagnostic(format!("{} is required", self.option));
        match self.choices.is_empty() {
            true => diagnostic.with_hint(self.question),
            false => diagnostic.with_hint(format!(
                "{} Choose from {}.",
                self.question,
                format_list(choices, MAX_LISTED_CHOICES)
            )),
        }
    }
}

/// Overrides the profile's settings with the command's options.
fn apply_option_overrides(
    profile: &mut InvestigationProfile,
    metric_options: &MetricOptions,
    root_cause_options: &RootCauseOptions,
) {
    if metric_options.table.is_some() || metric_options.query.is_some() {
        profile.table.table.clone_from(&metric_options.table);
        profile.table.query.clone_from(&metric_options.query);
    }
    let related = profile
        .related
        .values_mut()
        .map(|related| &mut related.table);
    for table in related.chain([&mut profile.table]) {
        table.read_options = metric_options
            .read_options
            .with_defaults(&table.read_options);
    }
    if let Some(time) = &metric_options.time {
        profile.table.time.clone_from(time);
    }
    if !root_cause_options.by.is_empty() {
        profile.dimensions = root_cause_options
            .by
            .iter()
            .map(|name| name.trim().to_owned())
            .collect();
    }
    let graph = root_cause_options
        .graph
        .as_ref()
        .map(|graph| graph.0.clone());
    for (profile_value, override_value) in [
        (&mut profile.weight, &metric_options.weight),
        (&mut profile.graph, &graph),
        (&mut profile.target, &root_cause_options.target),
        (&mut profile.customer, &root_cause_options.customer),
    ] {
        *profile_value = override_value.clone().or(profile_value.take());
    }
}

/// Rejects the options that the resolved source would ignore.
fn check_source_options(
    profile: &InvestigationProfile,
    metric_options: &MetricOptions,
    root_cause_options: &RootCauseOptions,
) -> Result<(), Diagnostic> {
    let source = &profile.table.source;
    if !is_database(source) {
        reject_given_options(
            [
                ("--table", metric_options.table.is_some()),
                ("--query", metric_options.query.is_some()),
                ("--timeout", metric_options.timeout.is_some()),
            ],
            "the source is not a database",
        )?;
    }
    if root_cause_options.target.is_some() && profile.graph.is_none() {
        return Err(reject_option(
            "--target",
            "there is no --graph for it to be a node of",
        ));
    }
    let tables = profile.related.values().map(|related| &related.table);
    let files: Vec<InputFile> = (tables.chain([&profile.table]))
        .filter(|table| !is_database(&table.source) && !is_run(&table.source))
        .map(|table| InputFile(table.source.clone()))
        .collect();
    // --dates also applies to --from and --to, so it is valid for any source.
    TableInputs::new(&files).check_read_options(&ReadOptions {
        dates: None,
        ..metric_options.read_options.clone()
    })
}

/// Resolves `requested` to a metric name in `profile`, or to an expression. `revenue=sum(amount)`
/// adds a named metric.
fn resolve_metric(profile: &mut InvestigationProfile, requested: &str) -> String {
    if let Some((name, expression)) = requested.split_once('=')
        && !name.trim().is_empty()
        && !name.contains('(')
    {
        let name = name.trim().to_owned();
        profile
            .metrics
            .insert(name.clone(), expression.trim().to_owned());
        return name;
    }
    let known_name = profile
        .metrics
        .keys()
        .find(|known_name| normalize_name(known_name) == normalize_name(requested));
    known_name.map_or(requested, String::as_str).to_owned()
}

pub(crate) fn resolve_subject(
    context: &CommandContext,
    metric_options: &MetricOptions,
    root_cause_options: &RootCauseOptions,
) -> Result<InvestigationSubject, Error> {
    let mut subject =
        build_subject_from_options(&context.engine, metric_options, root_cause_options)?;
    check_source_options(&subject.profile, metric_options, root_cause_options)?;
    let is_undated = subject.profile.table.time.is_empty();
    if let Some(missing) = infer_missing_options(context, &mut subject, metric_options)? {
        return Err(missing.to_diagnostic(&subject.profile.table.source).into());
    }
    if metric_options.weight.is_some() && !subject.parse_metric()?.is_mean() {
        return Err(reject_option("--weight", "the metric is not a mean").into());
    }
    if is_undated {
        let time = quote_text(&subject.profile.table.time);
        context.emit_notice(Block::new_dim_text(format!("The time column is {time}.")));
    }
    Ok(subject)
}

/// Returns the first option that `metric_options` omits and that cannot be inferred from the table.
pub(crate) fn find_missing_option(
    context: &CommandContext,
    metric_options: &MetricOptions,
) -> Result<Option<MissingOption>, Error> {
    let mut subject = build_subject_from_options(
        &context.engine,
        metric_options,
        &RootCauseOptions::default(),
    )?;
    infer_missing_options(context, &mut subject, metric_options)
}

fn build_subject_from_options(
    engine: &Engine,
    metric_options: &MetricOptions,
    root_cause_options: &RootCauseOptions,
) -> Result<InvestigationSubject, Error> {
    let mut subject = resolve_subject_source(engine, &metric_options.source.0)?;
    apply_option_overrides(&mut subject.profile, metric_options, root_cause_options);
    if let Some(requested) = &metric_options.metric {
        subject.metric = resolve_metric(&mut subject.profile, requested);
    } else if subject.metric.is_empty() {
        subject
            .metric
            .extend(subject.profile.metrics.keys().next().cloned());
    }
    Ok(subject)
}

fn resolve_subject_source(engine: &Engine, name: &str) -> Result<InvestigationSubject, Error> {
    let mut subject = InvestigationSubject::default();
    let profiles = list_profile_names(&engine.workspace);
    let table = &mut subject.profile.table;
    match profiles
        .iter()
        .find(|known_name| normalize_name(known_name) == normalize_name(name))
    {
        _ if expand_home(name).is_file() => table.source = name.to_owned(),
        _ if ANOMALIES.parse_number(name).is_some() => {
            subject = ANOMALIES.find_record(&engine.store, name)?.subject
        }
        Some(known_name) => subject.profile = load_table_profile(&engine.workspace, known_name)?,
        None if INVESTIGATIONS.parse_number(name).is_some() => {
            subject = INVESTIGATIONS.find_record(&engine.store, name)?.subject;
        }
        None if is_run(name) => {
            table.source = find_run(&engine.store, name)?.to_string();
            table.time = "date".to_owned();
        }
        None if is_database(name) || name.contains(['/', '.']) => table.source = name.to_owned(),
        None => {
            let hint = match profiles.is_empty() {
                true => "`profile demo` creates a sample profile.".to_owned(),
                false => names::suggest_name(name, profiles.iter().map(String::as_str)),
            };
            let diagnostic =
                Diagnostic::new(format!("there is no file or profile {}", quote_text(name)));
            return Err(diagnostic.with_hint(hint).into());
        }
    }
    Ok(subject)
}

/// Infers the table if the database has only one, and the time column if the table has only
/// one. The metric is never inferred.
fn infer_missing_options(
    context: &CommandContext,
    subject: &mut InvestigationSubject,
    metric_options: &MetricOptions,
) -> Result<Option<MissingOption>, Error> {
    let tables = TableSources::new(context, metric_options);
    let table = &mut subject.profile.table;
    let report_missing = |option, question, choices| {
        Ok(Some(MissingOption {
            option,
            question,
            choices,
        }))
    };
    if is_database(&table.source) && table.table.is_none() && table.query.is_none() {
        match tables.list_database_tables(&table.source)? {
            mut single_name if single_name.len() == 1 => table.table = single_name.pop(),
            no_names if no_names.is_empty() => {
                return report_missing(
                    "--table",
                    "This database user has no readable table.",
                    no_names,
                );
            }
            names => return report_missing("--table", "Which table?", names),
        }
    }
    if !table.time.is_empty() && !subject.metric.is_empty() {
        return Ok(None);
    }
    let schema = tables.load_schema(table)?;
    if table.time.is_empty() {
        let mut times = schema.suggest_time_columns();
        if times.len() != 1 {
            if times.is_empty() {
                times.extend(schema.fields.into_iter().map(|field| field.title));
            }
            return report_missing("--time", "Which column is the time column?", times);
        }
        table.time = times.remove(0);
    }
    match subject.metric.is_empty() {
        true => report_missing(
            "--metric",
            "What should be measured?",
            schema.suggest_metrics(&table.time),
        ),
        false => Ok(None),
    }
}
