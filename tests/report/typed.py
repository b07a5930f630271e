"""The places where people type a secret into a factory, and places that only look like them. `%` marks the value."""

import json

from tests.support import resources as r


def call(name, **values):
    return r.activity("Run", "ExecutePipeline", pipeline=r.reference("Pipeline", name), parameters=values)


SECURE = {"p": {"type": "securestring"}}
CALLED = [
    r.pipeline("Takes", parameters=SECURE),
    r.resource("linkedServices", "Service", {"type": "Sftp", "parameters": {"p": {"type": "SecureString"}}}),
    r.dataset("Data", "Service", parameters=SECURE),
    r.dataset(
        "Via",
        "Service",
        parameters={"via": {"type": "string"}},
        linkedServiceName=r.reference("LinkedService", "Service") | {"parameters": {"p": "@dataset().via"}},
    ),
    r.pipeline("Near", call("Takes", p="@pipeline().parameters.p"), parameters={"p": {"type": "string"}}),
    r.pipeline("Far", call("Near", p="@pipeline().parameters.p"), parameters={"p": {"type": "string"}}),
    r.resource("dataflows", "Flow", {"type": "MappingDataFlow", "typeProperties": {}}),
    r.pipeline(
        "Signs in",
        r.web("W", "u", headers={"Authorization": "Bearer @{pipeline().parameters.p}"}),
        parameters={"p": {"type": "string"}, "q": {"type": "string"}},
    ),
]
"""What the other resources refer to."""


def expression(text):
    return {"type": "Expression", "value": text}


def does(type, secure_input=False, **settings):
    return r.pipeline("X", r.activity("A", type, **settings) | {"policy": {"secureInput": secure_input}})


def web(url="https://example.com", **settings):
    return does("WebActivity", url=url, **settings)


def header(name, value="%"):
    return web(headers={name: value})


def default(name, type="string", value="%"):
    return r.pipeline("X", parameters={name: {"type": type, "defaultValue": value}})


def command(line):
    return does("Custom", command=line)


def arguments(*items):
    return does("DatabricksSparkPython", parameters=list(items))


def sql(text):
    return does("Script", scripts=[{"type": "Query", "text": text}])


def prose(text):
    return r.pipeline("X", description=text)


def flow(*lines):
    return r.resource("dataflows", "X", {"type": "MappingDataFlow", "typeProperties": {"scriptLines": list(lines)}})


def cluster(**settings):
    return r.linked_service("X", "AzureDatabricks", **settings)


def passing(kind, name, **values):
    return r.reference(kind, name) | {"parameters": values or {"p": "%"}}


def calls(name, **values):
    return does("ExecutePipeline", pipeline=r.reference("Pipeline", name), parameters=values)


def triggered(trigger):
    runs = trigger["properties"].get("pipeline") or trigger["properties"]["pipelines"][0]
    runs["parameters"] = {"P": "%"}
    return trigger


def passes_on(text, value="%"):
    return r.pipeline(
        "X", call("Takes", p=expression(text)), parameters={"q": {"type": "string", "defaultValue": value}}
    )


READS = (
    "@pipeline().parameters['q']",
    "@pipeline()?.parameters?.Q",
    "@string( pipeline()['parameters'].q )",
    "@{trim(pipeline().parameters.q)}",
    "@if(equals(pipeline().DataFactory, 'a'), pipeline().RunId, pipeline().parameters.q)",
    "@concat(pipeline().RunId, ':', pipeline().parameters.q)",
)
MARKED = {
    "secure default": default("p", "securestring"),
    "secure object": default("p", "secureObject", {"a": ["%"]}),
    "dataset's secure default": r.dataset("X", "Service", parameters={"p": SECURE["p"] | {"defaultValue": "%"}}),
    "schedule's argument": triggered(r.trigger("X", "takes", "Stopped")),
    "window's argument": triggered(r.window("X", "Takes", "Stopped")),
    "pipeline's argument": calls("Takes", p="%"),
    "argument in an expression": calls("Takes", p=expression("@concat('%', variables('v'))")),
    "argument that becomes a header": calls("Signs in", p="%"),
    "dataset's argument": does("Lookup", dataset=passing("Dataset", "Data")),
    "input's argument": r.pipeline("X", r.activity("A", "Copy") | {"inputs": [passing("Dataset", "Data")]}),
    "service's argument": r.dataset("X", "Service", linkedServiceName=passing("LinkedService", "Service")),
    "argument through a flow": does(
        "ExecuteDataFlow", dataflow=r.reference("DataFlow", "Flow") | {"datasetParameters": {"source": {"p": "%"}}}
    ),
    "default passed on": r.pipeline(
        "X",
        *calls("Takes", p=expression("@pipeline().parameters.q"))["properties"]["activities"],
        parameters={"q": {"type": "string", "defaultValue": "%"}},
    ),
    **{f"default read as {text}": passes_on(text) for text in READS},
    "default through variables": r.pipeline(
        "X",
        r.activity("A", "SetVariable", variableName="a", value=expression("@pipeline().parameters.q")),
        r.activity("B", "SetVariable", variableName="b", value=expression("@variables('a')")),
        call("Takes", p=expression("@variables('b')")),
        parameters={"q": {"type": "string", "defaultValue": "%"}},
    ),
    "member of a default": passes_on("@pipeline().parameters.q.a", {"a": "%"}),
    "argument passed on twice": triggered(r.trigger("X", "Far", "Stopped")),
    "argument through a flow and a dataset": does(
        "ExecuteDataFlow", dataflow=r.reference("DataFlow", "Flow") | {"datasetParameters": {"source": {"via": "%"}}}
    ),
    "secure variable": r.pipeline(
        "X", r.activity("A", "SetVariable", variableName="v", value="%"), variables={"v": {"type": "SecureString"}}
    ),
    "variable set securely": does("SetVariable", True, variableName="v", value="%"),
    "secure input's body": does("WebActivity", True, url="u", body="%"),
    "secure input's header": does("WebActivity", True, url="u", headers={"X-Partner": "%"}),
    "sensitive override": does("ExecuteSSISPackage", propertyOverrides={"a": {"value": "%", "isSensitive": True}}),
    "authentication header": r.linked_service("X", "RestService", url="u", authHeaders={"X-Partner": "%"}),
}
NAMED = {
    **{
        name: header(name)
        for name in (
            *("Authorization", "Proxy-Authorization", "X-Auth-Token", "X-Auth", "x-functions-key", "api-key"),
            *("Ocp-Apim-Subscription-Key", "PRIVATE-TOKEN", "Cookie", "X-Hub-Signature-256", "aeg-sas-key"),
        )
    },
    **{name: default(name) for name in ("dbPassword", "PWD_PROD", "client_secret", "sftp_pw", "pass", "PAT", "token")},
    "header in concat": header("Authorization", expression("@concat('Bearer ', '%')")),
    "header in base64": header("Authorization", expression("@concat('Basic ', base64('etl:%'))")),
    "header interpolated": header("Authorization", "Basic @{base64(concat(variables('user'), ':', '%'))}"),
    "header lines": does("Copy", source={"additionalHeaders": "Accept: json\r\nX-Auth-Token: %\nHost: h"}),
    "header pairs": web(headers=[{"name": "X-Auth", "value": "%"}]),
    "headers as an expression": web(headers=expression("""@json(concat('{"x-api-key":"', '%', '"}'))""")),
    "form": web(body="client_id=a&client_secret=%&scope=b"),
    "form in concat": web(body=expression("@concat('password=', encodeUriComponent('%'), '&user=a')")),
    "first choice": web(body="""{"password":"@{if(equals(pipeline().RunId,'a'),'%',pipeline().RunId)}"}"""),
    "last of many choices": web(
        body="password=@{" + "if(true,'a',if(true,pipeline().RunId," * 15 + "'%'" + ")" * 30 + "}"
    ),
    "fallback": web(body=expression("@concat('password=',coalesce(pipeline().RunId,'%'))")),
    "replacement": web(body=expression("@replace(replace('user=#U#&password=#P#','#U#','a'),'#P#','%')")),
    "named placeholder": web(body=expression("@replace(pipeline().RunId,'{password}','%')")),
    "default after a label": r.pipeline(
        "X",
        r.web("W", "u", body="password=@{pipeline().parameters.q}"),
        parameters={"q": {"type": "string", "defaultValue": "%"}},
    ),
    "CDATA": web(body="<password><![CDATA[%]]></password>"),
    "XML on three lines": web(body="<password>\n  %\n</password>"),
    "pair in JSON": web(body='{"a": [{"name": "password", "value": "%"}]}'),
    "XML attribute": web(body='<add key="ApiKey" value="%" />'),
    "XML element": web(body='<wsse:Password Type="text">%</wsse:Password>'),
    "YAML": web(body="user: etl\npassword: %\n"),
    "Slack": web("https://hooks.slack.com/services/T01/B01/%"),
    "Teams": web("https://a.webhook.office.com/webhookb2/a@b/IncomingWebhook/%/c"),
    "Logic App": web("https://prod-1.westeurope.logic.azure.com/workflows/a/triggers/manual/run?sv=1.0&sig=%"),
    "Function": web("https://app.azurewebsites.net/api/run?day=1&code=%"),
    "Automation": web("https://a.webhook.we.azure-automation.net/webhooks?token=%"),
    "user info": web("sftp://etl:a@%@example.com/in"),
    **{
        line: command(line)
        for line in (
            "curl -s -u etl:% https://example.com",
            "curl --user 'etl:%' https://example.com",
            "curl -H 'Authorization: Token %' https://example.com",
            "mysql -h db -P 3306 -u etl -p% sales",
            'cmd /c sqlcmd.exe -S a \\\n -U etl -P "%"',
            "bcp t out f -U etl -P%",
            "sshpass -p % ssh -p 22 a",
            "az login --service-principal -u a -p % --tenant t",
            "az storage blob list --account-key %",
            "sqlplus etl/%@db",
            "net use Z: \\\\a\\b /user:etl %",
            "export PGPASSWORD=%; psql",
            "java -Ddb.password=% -jar a.jar",
            "sqlpackage /TargetPassword:% /a:Publish",
            "./load.ps1 -Password '%'",
            "$p = ConvertTo-SecureString '%' -AsPlainText -Force",
            'spark.conf.set("fs.azure.account.key.st.dfs.core.windows.net", "%")',
        )
    },
    "flag and value": arguments("--day", "1", "--api-key", "%"),
    "flag and expression": arguments("--password", expression("@concat('%')")),
    "program's arguments": arguments("sqlcmd", "-U", "etl", "-P", "%"),
    "Spark setting": cluster(newClusterSparkConf={"spark.hadoop.fs.azure.account.oauth2.client.secret.st.net": "%"}),
    "environment": cluster(newClusterSparkEnvVars={"AWS_SECRET_ACCESS_KEY": "%"}),
    "notebook": does("DatabricksNotebook", baseParameters={"db_password": "%"}),
    "SSIS parameter": does("ExecuteSSISPackage", projectParameters={"CM.Sales.Password": {"value": "%"}}),
    "SSIS connection": does("ExecuteSSISPackage", packageConnectionManagers={"Sales": {"passWord": {"value": "%"}}}),
    "returned value": does("SetVariable", value=[{"key": "apiKey", "value": {"type": "String", "content": "%"}}]),
    "flow's default": flow("parameters{", '  dbPassword as string ("%")', "}"),
    "flow's header": flow("source(headers: ['x-api-key' -> '%']) ~> s"),
    "global parameter": r.global_parameters(apiKey="%"),
    "prose": prose("Log in as etl, password: %"),
    **{
        text: sql(text)
        for text in (
            "CREATE LOGIN etl WITH PASSWORD = N'%'",
            "CREATE DATABASE SCOPED CREDENTIAL c WITH IDENTITY = 'a', SECRET = '%'",
            "CREATE USER etl IDENTIFIED BY %;",
            "ALTER ROLE etl WITH PASSWORD '%'",
            "EXEC('ALTER LOGIN etl WITH PASSWORD = ''%''')",
            "SELECT ENCRYPTBYPASSPHRASE('%', name) FROM t",
            "SELECT * FROM OPENROWSET('MSOLEDBSQL', 'srv';'etl';'%', 'select 1')",
            "EXEC('SELECT * FROM OPENROWSET(''p'', ''srv''; ''etl''; ''%'', t)')",
            "EXEC sp_addlinkedsrvlogin 'srv', 'false', NULL, 'etl', N'%'",
            "EXEC sp_addlogin 'etl', '%'",
            "DECLARE @password nvarchar(50) = '%'",
            "COPY INTO t FROM 'u' CREDENTIALS = (AZURE_SAS_TOKEN = '%')",
        )
    },
}
ANY_WORD = MARKED | NAMED
"""Here even a word from the dictionary is a secret."""

BY_LOOK = {
    **{name: default(name) for name in ("PrimaryKey", "StorageKey", "key", "code", "auth", "token_github", "DBPASS")},
    "user and password": prose("SFTP login is etl / %"),
    "credentials": prose("Credentials for the shop: etl/%"),
    "code in a URL": web("https://example.com/run?code=%"),
    "key in a URL": web("https://example.com/maps?key=%&q=a"),
    "sentence": prose("The password for the etl user is %."),
    "no verb": prose("login etl password %"),
    "unknown program": command("load -u etl -p %"),
    "secure input's JSON": does("WebActivity", True, url="u", body='{"a": "%"}'),
    "secure input's parameter": does("Lookup", True, source={"storedProcedureParameters": {"a": {"value": "%"}}}),
}
"""Here a value is a secret if it looks like one."""

PLAIN = {
    **{
        name: default(name)
        for name in (
            *("PrimaryKey", "PartitionKey", "KeyColumns", "AccountKey", "ClientKey", "key", "code", "CountryCode"),
            *("tokenUrl", "pageToken", "secretName", "KeyVaultSecret", "passwordColumn", "authType", "bypass", "path"),
        )
    },
    **{name: header(name) for name in ("Content-Type", "Accept", "Idempotency-Key", "X-Country-Code", "X-Auth-Type")},
    "condition of a secret": passes_on("@if(equals(pipeline().parameters.q, 'a'), pipeline().RunId, '')"),
    "server beside a secret": passes_on("@concat('Server=', pipeline().parameters.q, ';', pipeline().RunId)"),
    "choice after a secret": web(body="password=@{pipeline().RunId}&user=@{if(true,'%','b')}"),
    "replaced user": web(body=expression("@replace('password=&user=#U#','#U#','%')")),
    "name with codes": default("Source", value="%FY24Q3_SAPECC6_BW4"),
    "default that names a vault secret": r.pipeline(
        "X",
        r.web("W", "https://kv.vault.azure.net/secrets/@{pipeline().parameters.Secret}"),
        parameters={"Secret": {"type": "string", "defaultValue": "%"}},
    ),
    "plain argument": calls("Signs in", q="%"),
    "vault reference": r.linked_service("X", "Sftp", password={"type": "AzureKeyVaultSecret", "secretName": "%"}),
    "vault URL": web("https://kv.vault.azure.net/secrets/%?api-version=7.0"),
    "token URL": web("https://login.example.com/%/oauth2/token"),
    "code in a URL": web("https://example.com/rates?code=%&key=%"),
    "activity in a header": header("Authorization", expression("@concat('Bearer ', activity('%').output['%'])")),
    "variable in a header": header("Authorization", "Bearer @{variables('%')}"),
    "after a computed secret": web(body=expression("@concat('password=', variables('p'), '&user=%')")),
    "after a form's secret": web(body="password=@{variables('p')}&user=%"),
    "variable in code": command("password = %_password"),
    "upsert keys": does("Copy", sink={"upsertSettings": {"keys": ["%"]}, "alternateKeyName": "%"}),
    "list of columns": default("columns", "array", ["password", "%"]),
    "column mapping": does("Copy", translator={"columnMappings": {"Password": "%"}}),
    "paging": does("Copy", source={"paginationRules": {"QueryParameters.token": "%"}}),
    "not sensitive": does("ExecuteSSISPackage", propertyOverrides={"a": {"value": "%", "isSensitive": False}}),
    "secure input's name": does("SqlServerStoredProcedure", True, storedProcedureParameters={"a": {"value": "%"}}),
    "secure input's query": does("Lookup", True, source={"sqlReaderQuery": "select % from t"}),
    "flow's key": flow("parameters{ PrimaryKey as string ('%') }", "sink(keys:['%']) ~> s"),
    "secret scope": cluster(newClusterSparkEnvVars={"PASSWORD": "{{secrets/scope/%}}"}),
    "other flags": arguments("--key", "%", "--password-file", "%", "-p", "%"),
    "prose": prose("The primary key is %. Password: see %. The token is renewed by %."),
    **{line: command(line) for line in ("mkdir -p %", "mysql -u etl -p %", "sort -u %", "run --token $TOKEN %")},
    **{
        text: sql(text)
        for text in (
            "delete from sales where ClientKey = '%'",
            "select * from a join b on a.AccountKey=b.% where token = '%'",
            "select password, % from users where password = %",
            "create table t (password varchar(50), % int, primary key (%))",
        )
    },
}


def filled(places, value):
    """A resource for each place, named by its position. `value` gives the text for a position."""
    texts = (json.dumps(each).replace("/X')]", f"/X{n}')]") for n, each in enumerate(places.values()))
    return [json.loads(text.replace("%", value(n))) for n, text in enumerate(texts)]
