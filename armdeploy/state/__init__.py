"""What armdeploy remembers between runs: the release record, the lock, backups and fingerprints."""
