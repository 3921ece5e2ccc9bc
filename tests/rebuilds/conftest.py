from tests.copies.conftest import erp, origin  # noqa: F401
from tests.runs.conftest import cli  # noqa: F401
