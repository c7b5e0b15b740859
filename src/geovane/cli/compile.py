"""`geovane compile`."""

from typing import Annotated

from typer import Option

from geovane.cli.messages import progress_bar, say


def compile_kernels(
    only_cached: Annotated[
        bool,
        Option(
            "--only-cached", help="Compile only the kernels that this machine has used, which is quicker."
        ),
    ] = False,
) -> None:
    """Compile kernels ahead of time, as when you build a container.

    They then serve any user, on a read-only disk, and on any processor of this architecture. This covers the
    defaults of every estimator, and whatever else has been run on this machine.
    """
    from geovane.batch.warm_up import prepare_kernels

    with progress_bar() as progress:
        progress("Compiling", 0, None)
        folder = prepare_kernels(defaults=not only_cached)
    say(f"The compiled kernels are in {folder}.")
