"""The networks' earlier files."""

from geovane.store.upgrades import Parts, upgrade


@upgrade("mlp-mixer-classifier", 1)
@upgrade("perceiver-classifier", 1)
def _without_imagery(parts: Parts) -> None:
    if parts["state"]:
        parts["state"]["imagery_"] = None


@upgrade("object-encoder", 1)
def _with_every_object(parts: Parts) -> None:
    if parts["state"]:
        parts["state"]["own_objects_"] = None
