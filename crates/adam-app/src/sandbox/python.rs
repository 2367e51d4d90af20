//! The child side of the embedded sandbox: Monty, a Python interpreter with no access to files, the
//! network or the environment.

use std::io;

use adam_core::diagnostic::SourceLocation;
use monty::{MontyRun, RunProgress};
use monty_types::{
    CompileOptions, DateTimeSource, ExcType, ExtFunctionResult, MontyException, MontyObject,
    NameLookupResult, OsFunctionCall, OsPolicy, PrintWriter, ResourceTracker,
};
use ruff_python_ast::Stmt;
use serde_json::json;

use super::{
    agent::{ChildMessage, ChildRequest, FunctionSignature, HARNESS},
    child::{read_line, set_resource_limits, write_line},
};

const SOURCE_FILE_NAME: &str = "agent.py";

pub fn serve_call() -> io::Result<()> {
    let ChildRequest {
        code,
        function,
        seconds,
        bytes,
    } = serde_json::from_str(&read_line()?)?;
    // The parser reads the stack bounds from /proc once, which `apply_seccomp_filter` denies.
    // Without them it maps a new stack for every parse, which exceeds the data limit.
    ruff_python_parser::parse_module("").ok();
    set_resource_limits(seconds, bytes);
    #[cfg(target_os = "linux")]
    // The interpreter is the sandbox; seccomp is defence in depth and is unavailable on some
    // kernels.
    apply_seccomp_filter().ok();
    let message = match function
        .map(|function| Ok::<_, io::Error>(run_function(&code, &function, read_line()?)))
        .transpose()?
    {
        Some(Ok(output)) => return write_line(&format!("{{\"return\":{output}}}")),
        Some(Err(error)) => describe_exception(&error, &code),
        None => list_functions(&code),
    };
    write_line(&json!(message).to_string())
}

/// Restricts the process to system calls for memory, the clock and its standard streams.
#[cfg(target_os = "linux")]
fn apply_seccomp_filter() -> Result<(), Box<dyn std::error::Error>> {
    use libc::*;
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let allowed = [
        SYS_read,
        SYS_write,
        SYS_writev,
        SYS_mmap,
        SYS_munmap,
        SYS_mremap,
        SYS_mprotect,
        SYS_madvise,
        SYS_brk,
        SYS_futex,
        SYS_getrandom,
        SYS_clock_gettime,
        SYS_sigaltstack,
        SYS_rt_sigaction,
        SYS_rt_sigprocmask,
        SYS_rt_sigreturn,
        SYS_exit,
        SYS_exit_group,
    ];
    let rules = allowed.into_iter().map(|call| (call, Vec::new())).collect();
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Errno(EPERM.cast_unsigned()),
        SeccompAction::Allow,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

/// Calls `function` in `code` and returns its output as JSON.
fn run_function(code: &str, function: &str, input: String) -> Result<String, MontyException> {
    let program = format!("{code}\n{HARNESS}\n_invoke_with_json({function}, _input)");
    let names = ["_exchange_host_line", "_input", "__name__"].map(str::to_owned);
    let values = [
        MontyObject::function("_exchange_host_line", None),
        MontyObject::string(input),
        MontyObject::string("agent"),
    ];
    // Monty reads the system clock by default. As a host call, it is denied like file access.
    let policy = OsPolicy {
        datetime: DateTimeSource::CallHost,
        ..OsPolicy::default()
    };
    let mut progress = MontyRun::new(
        program,
        SOURCE_FILE_NAME,
        names.into(),
        CompileOptions::default(),
    )?
    .with_os_policy(policy)
    .start(
        values.into(),
        ResourceTracker::default(),
        PrintWriter::Disabled,
    )?;
    let build_exception = |kind, text: &str| MontyException::new(kind, Some(text.to_owned()));
    loop {
        progress = match progress {
            RunProgress::Complete(ref output) if let Some(output) = output.as_ref().as_str() => {
                return Ok(output.to_owned());
            }
            RunProgress::FunctionCall(call) => {
                let line = call.args.arg(0).and_then(|argument| argument.as_str());
                let result = match (call.function_name.as_str(), line) {
                    ("_exchange_host_line", Some(line)) => write_line(line)
                        .and_then(|()| read_line())
                        .map(MontyObject::string)
                        .map_err(MontyException::runtime_error)?
                        .into(),
                    (name, _) => ExtFunctionResult::NotFound(name.to_owned()),
                };
                call.resume(result, PrintWriter::Disabled)?
            }
            RunProgress::NameLookup(lookup) => {
                lookup.resume(NameLookupResult::Undefined, PrintWriter::Disabled)?
            }
            RunProgress::OsCall(call) => {
                let exception = match &call.function_call {
                    import @ OsFunctionCall::Import(_) => import.on_no_handler(),
                    _ => build_exception(
                        ExcType::PermissionError,
                        "an agent has no files, clock or environment",
                    ),
                };
                call.resume(exception, PrintWriter::Disabled)?
            }
            RunProgress::Complete(_) | RunProgress::ResolveFutures(_) => {
                return Err(build_exception(
                    ExcType::TypeError,
                    "a capability must be a plain function",
                ));
            }
        };
    }
}

fn describe_exception(error: &MontyException, code: &str) -> ChildMessage {
    if error.exc_type().is_subclass_of(ExcType::ValueError) {
        return ChildMessage::Refuse(error.message().unwrap_or_default().to_owned());
    }
    let line = error
        .traceback()
        .iter()
        .map(|frame| frame.start.line as usize)
        .rfind(|&line| line <= code.lines().count());
    let is_beyond_subset = matches!(
        error.exc_type(),
        ExcType::ImportError | ExcType::ModuleNotFoundError
    ) || error.summary().contains("not yet support");
    let hint = if is_beyond_subset {
        ". The embedded sandbox has a subset of Python, with json, re, math, datetime, itertools \
         and collections; a container has all of it"
    } else {
        ""
    };
    ChildMessage::Fail(
        error.summary()
            + &line
                .map(|line| format!(", at line {line}"))
                .unwrap_or_default()
            + hint,
    )
}

fn list_functions(code: &str) -> ChildMessage {
    let describe_function = |statement: &Stmt| {
        let function = statement.as_function_def_stmt()?;
        let is_typed = function.returns.is_some()
            && function
                .parameters
                .iter()
                .all(|parameter| parameter.annotation().is_some());
        Some(FunctionSignature {
            name: function.name.to_string(),
            parameters: function.parameters.len(),
            is_typed,
        })
    };
    match ruff_python_parser::parse_module(code) {
        Ok(module) => ChildMessage::Return(json!(
            module
                .suite()
                .iter()
                .filter_map(describe_function)
                .collect::<Vec<_>>()
        )),
        Err(error) => ChildMessage::Fail(
            SourceLocation::from_offset(SOURCE_FILE_NAME, code, error.location.start().to_usize())
                .build_diagnostic(error.error.to_string())
                .to_string(),
        ),
    }
}
