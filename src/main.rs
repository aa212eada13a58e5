//! The `fluxhook` binary.

fn main() -> std::process::ExitCode {
    fluxhook::cli::main()
}
