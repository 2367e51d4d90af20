//! The handler of `/audit`.

use adam_app::commands::{
    CommandResult,
    audit::{AuditArgs, AuditOutput, list::AuditListArgs, query::AuditFilterOptions},
};
use adam_governance::audit::AuditEntry;

use super::{
    ApiError, build_output_mismatch_error, execute_command,
    extractors::{CallerEngine, QueryParams},
    pagination::{PageRequest, PageResponse},
};

pub async fn list_entries(
    engine: CallerEngine,
    QueryParams(filter): QueryParams<AuditFilterOptions>,
    page: PageRequest,
) -> Result<PageResponse<AuditEntry>, ApiError> {
    let args = AuditArgs {
        action: None,
        list_args: AuditListArgs {
            filter,
            page: page.options,
        },
    };
    if let CommandResult::Audit(output) = execute_command(&engine, args.into()).await?.result
        && let AuditOutput::List(entries) = *output
    {
        return Ok(page.build_response(entries.items, |entry| entry.number));
    }
    Err(build_output_mismatch_error())
}
