from geovane._core.inputs.frames import *  # noqa: F403
