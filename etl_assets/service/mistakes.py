"""Alerts once of a mistake in the project's files, and once more when they are valid again."""

import uuid
from typing import Any

from etl_assets.alerts.message import Alert, Line, Rank
from etl_assets.service.outbox import Outbox
from etl_assets.service.state import State


def tell(state: State) -> None:
    """Post an alert if the project has become broken or valid. Every receiver gets it."""
    name, mistake = state.project.name, state.project.origin.mistake

    def change(stored: dict[str, Any]) -> Alert | None:
        if mistake and not stored:
            stored["incident"] = incident = f"{name}/mistake/{uuid.uuid4()}"
            advice = (
                "Schedules and runs go on with the last valid project. No change to the files "
                "counts until this is mended. To check them: etl-assets validate"
            )
            paragraphs = [[*map(Line, mistake.splitlines())], [Line(advice, Rank.ACTION)]]
            return Alert(f"{name}: the project has a mistake", paragraphs, "failure", incident)
        if stored and not mistake:
            paragraphs = [[Line("Schedules and runs follow the files again.")]]
            closes = [stored.pop("incident")]
            return Alert(f"{name}: the project is valid again", paragraphs, "success", "", closes)
        return None

    if alert := state.amend("mistake", change):
        Outbox(state).post(lambda _: alert)
