"""The commands and their options. Each imports its action when it runs, so that `--help` stays quick."""
