"""Making what one version of scikit-learn fitted predict the same under another.

Its kinds have no versions of their own: a file holds whatever the scikit-learn that wrote it kept.
"""

import inspect

from geovane.store.upgrades import Parts


def adapt(cls: type, parts: Parts) -> type:
    """Change `parts` to suit the installed scikit-learn, and give the class that they now describe."""
    parameters, state, known = parts["parameters"], parts["state"], inspect.signature(cls).parameters
    if cls.__name__ == "SimpleImputer" and "statistics_" in state:
        state.setdefault("_fill_dtype", state["statistics_"].dtype)  # New in 1.8.
    if "multi_class" in parameters and "multi_class" not in known and (link := _earlier_link(parts)):
        from geovane.models.logistic import LinkedLogisticRegression

        cls, state["link_"] = LinkedLogisticRegression, link
    # The other parameters that come and go don't change what a fitted model predicts.
    parts["parameters"] = {name: value for name, value in parameters.items() if name in known}
    return cls


def _earlier_link(parts: Parts) -> str | None:
    """How a logistic regression of 1.7 made probabilities, if 1.8 and later would make them otherwise."""
    asked, classes = parts["parameters"]["multi_class"], len(parts["state"].get("classes_", ()))
    if asked == "multinomial":
        return "softmax" if classes == 2 else None
    return "ovr" if classes > 2 and (asked == "ovr" or parts["parameters"]["solver"] == "liblinear") else None
