from geovane._core.inputs.geoarrow import geometry_names as geometry_names
