//! The command table, from which the command line, slash commands, completion, help, a language
//! model's tools, MCP and HTTP are all derived.
//!
//! To add a command, write its module and add its row. The module defines its arguments (which
//! implement [`CommandArgs`]), its output (which implements [`CommandOutput`]), `execute` and
//! `render`. An argument's value name (`SCENARIO`, `RUN`, `VARIABLE`, `FILE`, …) tells the chat
//! what to complete.
//!
//! [`CommandArgs`]: crate::dispatch::CommandArgs
//! [`CommandOutput`]: crate::dispatch::CommandOutput

pub mod actions;
pub mod agents;
pub mod ask;
pub mod audit;
pub mod backtest;
pub mod backup;
pub mod batch;
pub mod bundle;
pub mod calibrate;
pub mod check;
pub mod compare;
pub mod data;
pub mod detect;
pub mod doctor;
pub mod draft;
pub mod export;
pub mod hedge;
pub mod investigate;
pub mod investigations;
pub mod kg;
pub mod merge;
pub mod model;
pub mod portfolio;
pub mod profile;
pub mod proposals;
pub mod prune;
pub mod redteam;
pub mod replay;
pub mod report;
pub mod restore;
pub mod reverse;
pub mod risk;
pub mod run;
pub mod runs;
pub mod save;
pub mod scenarios;
pub mod show;
pub mod sources;
pub mod sweep;
pub mod token;
pub mod variables;
pub mod why;

crate::dispatch::define_commands! {
    /// Simulate a scenario or a what-if, and see what it does to a portfolio
    Run(run: RunArgs -> RunOutput),
    /// Report every fault in a scenario, without running it
    Check(check: CheckArgs -> CheckOutput),
    /// List stored runs, newest first
    Runs(runs: RunsArgs -> RunsOutput),
    /// Show a stored run, or one holding or variable in it
    Show(show: ShowArgs -> ShowOutput),
    /// Split a run's loss by event, variable and position, and trace its routes
    Why(why: WhyArgs -> WhyOutput),
    /// Set runs side by side, with what differed and whether the gap is real
    Compare(compare: CompareArgs -> CompareOutput),
    /// Assess a run's risk: its severity, concentration and doubts
    Risk(risk: RiskArgs -> RiskOutput),
    /// Find the most plausible shocks that would cause a given loss
    Reverse(reverse: ReverseArgs -> ReverseOutput),
    /// Find the trades that most lower a run's expected shortfall
    Hedge(hedge: HedgeArgs -> HedgeOutput),
    /// Vary one or two of a scenario's assumptions, or rank them all
    #[command(alias = "sensitivity")]
    Sweep(sweep: SweepArgs -> SweepOutput),
    /// Use, retrain and roll back the risk model
    #[command(alias = "models")]
    Model(model: ModelArgs -> ModelOutput),
    /// Try a risk model against its baseline on a new scenario
    Redteam(redteam: RedteamArgs -> RedteamOutput),
    /// Find change points and anomalies in a table's metric
    Detect(detect: DetectArgs -> DetectOutput),
    /// Find when a metric changed, where it came from, what it cost and what to do
    Investigate(investigate: InvestigateArgs -> InvestigateOutput),
    /// List and show investigations
    Investigations(investigations: InvestigationsArgs -> InvestigationsOutput),
    /// Save and list profiles of tables, or make a demo
    #[command(alias = "profiles")]
    Profile(profile: ProfileArgs -> ProfileOutput),
    /// Propose, approve and undo an investigation's actions
    Actions(actions: ActionsArgs -> ActionsOutput),
    /// Say where the figures of an answer come from
    Sources(sources: SourcesArgs -> SourcesOutput),
    /// Keep a what-if as a scenario
    Save(save: SaveArgs -> SaveOutput),
    /// Have the language model draft a scenario from a story
    Draft(draft: DraftArgs -> DraftOutput),
    /// Write a report in HTML or Markdown
    Report(report: ReportArgs -> ReportOutput),
    /// Write a run's bands or paths to a CSV, Parquet or Excel file
    Export(export: ExportArgs -> ExportOutput),
    /// Run many scenarios on many portfolios, and test their loss limits
    Batch(batch: BatchArgs -> BatchOutput),
    /// Put all of a run's inputs in one file, to replay it anywhere
    Bundle(bundle: BundleArgs -> BundleOutput),
    /// Simulate a run or a bundle again, and check that the result is the same
    Replay(replay: ReplayArgs -> ReplayOutput),
    /// Join the shards that `run --shard` wrote into one run
    Merge(merge: MergeArgs -> MergeOutput),
    /// Free space by dropping archived paths, which export can regenerate
    Prune(prune: PruneArgs -> PruneOutput),
    /// List the scenarios, or print one to start your own from
    Scenarios(scenarios: ScenariosArgs -> ScenariosOutput),
    /// List a world's variables and their starting values
    Variables(variables: VariablesArgs -> VariablesOutput),
    /// Show the default portfolio, or choose another
    Portfolio(portfolio: PortfolioArgs -> PortfolioOutput),
    /// Question, query, import and edit causal models
    Kg(kg: KgArgs -> KgOutput),
    /// See how a table is read
    Data(data: DataArgs -> DataOutput),
    /// Fit a world to your own history, and save it under a name
    Calibrate(calibrate: CalibrateArgs -> CalibrateOutput),
    /// See how well a world would have forecast a variable's worst days
    Backtest(backtest: BacktestArgs -> BacktestOutput),
    /// List, call and ask for agents
    Agents(agents: AgentsArgs -> AgentsOutput),
    /// List, submit and decide on proposals for new agents
    Proposals(proposals: ProposalsArgs -> ProposalsOutput),
    /// List, export and verify the audit log
    Audit(audit: AuditArgs -> AuditOutput),
    /// Create and revoke tokens for `adam serve`
    Token(token: TokenArgs -> TokenOutput),
    /// Copy the whole workspace into one file
    Backup(backup: BackupArgs -> BackupOutput),
    /// Bring a workspace back from a backup
    Restore(restore: RestoreArgs -> RestoreOutput),
    /// Test the workspace and the language model
    Doctor(doctor: DoctorArgs -> DoctorOutput),
    /// Say what you want in plain words
    Ask(ask: AskArgs -> AskOutput),
}
