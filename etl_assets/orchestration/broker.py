"""The Celery broker, through which a run's ops reach other machines."""

from importlib.util import find_spec

from etl_assets.errors import ProjectError, install_extra
from etl_assets.project import environment
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.secrets import protect_passwords

BROKER = "ETL_ASSETS_BROKER_URL"


def broker_of(project: ProjectSpec) -> str:
    """Return the Celery broker's URL. An environment has none, as the workers are production's."""
    url = "" if project.environment else environment.variables(project.folder).get(BROKER, "")
    protect_passwords(url)
    if url and not find_spec("dagster_celery"):
        raise ProjectError(f"{BROKER} is set, which needs Celery. {install_extra('celery')}")
    return url
