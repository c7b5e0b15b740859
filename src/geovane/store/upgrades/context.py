"""The steps for the encoders of surroundings."""

from geovane.store.upgrades import Parts, upgrade


@upgrade("gscm-encoder", 1)
@upgrade("channel-encoder", 1)
def _no_own_objects(parts: Parts) -> None:
    if parts["state"]:
        parts["state"] |= {"own_objects_": None, "target_attributes_": []}


@upgrade("nearby-encoder", 1)
def _measure_from_one_point(parts: Parts) -> None:
    _no_own_objects(parts)
    if parts["state"]:
        parts["parameters"]["whole_shapes"] = False
