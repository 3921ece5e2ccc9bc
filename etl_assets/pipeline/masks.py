"""Holds what a table has published against its masks as they are now."""

from etl_assets.errors import EtlError
from etl_assets.ledger.provenance import Provenance
from etl_assets.pipeline.target import Target
from etl_assets.planning.rebuilds import Cause
from etl_assets.project.masking import masks_of, noted_masks
from etl_assets.project.model.masks import ACTIONS, Action
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table

MASK_CHANGED = Cause("its mask has changed")
_KEY_MASK_CHANGED = Cause("the mask of its key has changed", is_of_key=True)


def unmasked_columns(target: Target) -> dict[str, Action]:
    """Find the published columns that show more than their mask allows, each with that mask."""
    table, masks = target.table, masks_of(target.run.project, target.table)
    if not (masks and target.current) or target.current.is_view:
        return {}
    noted = target.record.masks if target.record else {}
    not_loaded = (*table.added_columns, *table.keep)
    loaded = (column.name for column in target.current.loadable if column.name not in not_loaded)
    return {
        name: action
        for name, action in masks.among(loaded).items()
        if ACTIONS.index(action) > ACTIONS.index(noted.get(name, "keep").partition(" ")[0])
    }


def require_masked(target: Target) -> None:
    """Stop a load that would meet rows which a new mask has not reached. A trial leaves them so."""
    if not (unmasked := unmasked_columns(target)):
        return
    if not target.run.trial:
        raise EtlError.value_free("its mask is new, and its truncate has not run. Run all its ops.")
    if target.table.write_mode.keeps_versions and unmasked.keys() & set(target.key):
        raise EtlError.value_free(
            "the mask of its key is new, so a trial would match no version. Try it with --env, or "
            "run it without --no-publish."
        )


def mask_change(project: ProjectSpec, table: Table, record: Provenance) -> Cause | None:
    """Say if a column that this record has as masked is now masked otherwise, or by another key."""
    if not record.masks:
        return None
    now = noted_masks(project, masks_of(project, table).among(record.masks))
    if not table.write_mode.needs_new_rows and any(
        now.get(name) != record.masks.get(name) for name in table.key
    ):
        return _KEY_MASK_CHANGED
    return None if now == record.masks else MASK_CHANGED
