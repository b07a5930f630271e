"""What the plan lists as held back by `ignore`."""

from tests.support import resources as r


def test_azures_spelling_of_an_ignored_resource_is_no_change(surprising):
    def calls(url):
        return r.pipeline("P", r.web("Call", url, policy={"secureInput": False}), annotations=[])

    surprising.released(calls("https://old"))
    surprising.group("ignore: [pipelines/P]")
    assert surprising.plan().json["held_back"] == []
    surprising.publish(calls("https://new"))
    assert [each["action"] for each in surprising.plan().json["held_back"]] == ["update"]
