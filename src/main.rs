/// Parsing tables and RDF is dominated by small allocations, for which the system allocator is
/// slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    adam::cli::main()
}
