from zipf_rhm.cli import options
from zipf_rhm.cli.sweep_options import SweepOptions, with_sweep_options


@with_sweep_options
def plan(given: SweepOptions) -> None:
    """Estimate the runs, time, memory and precision of `run` with the same options.

    It times a few short trainings on this machine, and stores nothing.
    """
    from zipf_rhm.validation.planning import plan_request

    found = plan_request(given.request())
    if given.as_json:
        options.print_json(found.to_dict())
    else:
        options.print_text(found)
