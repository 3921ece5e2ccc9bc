"""What workspace.yaml loads: the project in ETL_ASSETS_PROJECT, or here, or else the example."""

import os
from pathlib import Path

from etl_assets.orchestration import code_server, terminal
from etl_assets.orchestration.loading import definitions_of
from etl_assets.project.environment import PROJECT
from etl_assets.project.reading.reader import FILE_NAME, project_file, read_project
from etl_assets.service import last_valid

_here = Path(FILE_NAME) if Path(FILE_NAME).exists() else Path(__file__).with_name("example")
_file = project_file(os.environ.get(PROJECT) or _here)

terminal.quieten()
if code_server.SERVICE in os.environ:
    _project = last_valid.read(_file)[0].project
    defs = definitions_of(_project, standalone=True, waits=code_server.noted_waits())
else:
    defs = definitions_of(read_project(_file), standalone=True)
