//! The `review` command.

fn main() -> std::process::ExitCode {
    review_cli::run_command()
}
