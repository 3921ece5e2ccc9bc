"""What to do about a database's error, whose own words say only what happened."""

from etl_assets.errors import DatabaseError, EtlError


def remedy(error: EtlError) -> str:
    """Give advice on an error, or nothing if it says enough or nothing useful is known."""
    if not isinstance(error, DatabaseError) or "\n" in str(error):
        return ""
    if error.kind == "connect":
        if error.transient:
            return "See that the server is up and can be reached; `retry` outlasts a restart."
        return "Check the user, password and database in that connection's URL."
    if error.kind == "denied":
        return "Have that right granted to the connection's user."
    if error.kind == "full":
        return "Make room on the database server's disk."
    if error.kind == "no_parent":
        return "A foreign key needs its row: load that table first, or publish both `together`."
    return "This may pass by itself; with `retry`, the step tries again." if error.transient else ""
