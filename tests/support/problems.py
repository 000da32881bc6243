"""Assertions on RFC 9457 replies."""


def problem_of(reply, status):
    """The reply's document, after checking that it is a whole one with this status."""
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    document = reply.json()
    assert document["status"] == status
    assert document["type"] and document["title"] and document["detail"]
    assert document["errors"]
    assert all(set(error) == {"field", "message", "suggestions"} for error in document["errors"])
    return document


def fields_of(reply, status=422):
    return [error["field"] for error in problem_of(reply, status)["errors"]]
