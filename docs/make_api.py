"""Write api.md from the docstrings: `make docs`."""

import inspect
import re
import textwrap
from pathlib import Path

import geovane as gv
from geovane._core.docstrings import SHARED

MODULES = {"": gv, "batch.": gv.batch, "nn.": gv.nn, "distributed.": gv.distributed, "plot.": gv.plot}


def signature(obj):
    parameters = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(obj).parameters.values()
        if one.name != "self"
    ]
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(parameters)))


def parameter_lines(body):
    entries = re.findall(r"^(\S.*?)(?: : (.*))?$((?:\n {4}.*)*)", body, re.M)
    return [
        f"- `{name}`{f' ({kind})' * bool(kind)}{': ' * bool(text)}{' '.join(text.split())}"
        for name, kind, text in entries
    ]


def markdown(docstring):
    """A docstring in NumPy's style as Markdown."""
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.M)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
            continue
        if title in ("Notes", "References"):
            parts.append(f"{title}: {body.strip()}")
            continue
        if title == "See Also":
            names = re.findall(r"^(\S.*?)(?: : |$)", body, re.M)
            parts.append(
                f"See also: {', '.join(f'`{name}`' for line in names for name in line.split(', '))}."
            )
            continue
        for text in SHARED.values():  # They stand once, at the top.
            body = body.replace(text, text.partition(" : ")[0])
        parts.append("\n".join([f"{title}:", "", *parameter_lines(body)]))
    return "\n\n".join(parts)


def members(kind):
    """The public methods and properties that geovane defines or overrides."""
    for name, member in inspect.getmembers(kind):
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        own = inspect.isfunction(function) and function.__module__.startswith("geovane")
        if own and function.__doc__ and not name.startswith("_"):
            call = signature(member) if callable(member) else ""
            yield f"- `{name}{call}`: {' '.join(function.__doc__.split(chr(10) * 2)[0].split())}"


def entry(name, obj):
    is_warning = inspect.isclass(obj) and issubclass(obj, Warning)
    call = textwrap.fill(name + ("" if is_warning else signature(obj)), 100, subsequent_indent="    ")
    parts = [f"## {name}", f"```\n{call}\n```", markdown(inspect.getdoc(obj))]
    if inspect.isclass(obj) and not is_warning:
        parts.append("\n".join(["Members:", "", *members(obj)]))
    return "\n\n".join(parts)


def reference():
    public = {
        prefix + name: getattr(module, name) for prefix, module in MODULES.items() for name in module.__all__
    }
    contents = " · ".join(f"[{name}](#{name.lower().replace('.', '')})" for name in public)
    opening = "# API reference\n\nMade from the docstrings by `make docs`. Every name is under `geovane`."
    shared = "\n".join(["## Shared parameters", "", *parameter_lines("\n".join(SHARED.values()))])
    return "\n\n".join([opening, contents, shared, *(entry(*pair) for pair in public.items())]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
