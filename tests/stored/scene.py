"""The two publishes that the stored files were made from. Neither may change."""

from tests.support import resources as r

GROUP = "parameters: {connection: 'Server=$(HOST);Password=$(SQL_PASSWORD)', code: $(API_KEY)}"
ENVIRONMENT = {"HOST": "sql.example.com", "SQL_PASSWORD": "the-password", "API_KEY": "the-api-key"}
# 0.1.0 released this Lookup, which has no source.
LOOKUP = r.lookup("Orders") | {"typeProperties": {"dataset": r.reference("Dataset", "Orders")}}


def publish(project, n):
    typed = r.web("Typed", "https://example.com/?sig=typed-in&x=1", body='{"client_secret": "typed-in", "a": 1.0}')
    project.group(GROUP)
    project.env |= ENVIRONMENT
    project.publish(
        r.linked_service("Sql", "AzureSqlDatabase", connectionString=r.parameter("connection"), retries=n),
        r.linked_service("Blob", "AzureBlobStorage", connectionString="AccountName=a;AccountKey=typed-in"),
        r.dataset("Orders", "Sql", structure=None),
        r.pipeline("Load", LOOKUP, r.web("Call", r.parameter("code")), typed, r.wait(seconds=n)),
        r.pipeline(f"Only {n}"),
        r.trigger("Hourly", "Load", interval=n, start="2024-01-01T10:00:00.000+10:00"),
        r.global_parameters(stage=str(n)),
        parameters={"connection": r.SECURE, "code": ""},
    )
