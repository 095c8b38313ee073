# pre-commit cannot build a member of a Cargo workspace, so install `review` first.
# Name a reviewer in `args`; without one, only the built-in checks run.
- id: review
  name: review
  description: Review the staged change, or the range from --from-ref to --to-ref.
  entry: review --staged
  language: system
  pass_filenames: false
  always_run: true
  require_serial: true
  stages: [pre-commit]
