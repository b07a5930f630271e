"""Pipeline services: what armdeploy tells their agents, and how it signs in there."""
