"""The steps for the encoders of surroundings."""

from geovane.store.upgrades import Parts, upgrade


@upgrade("nearby-encoder", 1)
def _measure_from_one_point(parts: Parts) -> None:
    if parts["state"]:
        parts["parameters"]["whole_shapes"] = False
        parts["state"]["own_objects_"] = None
