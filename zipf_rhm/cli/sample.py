"""`zipf-rhm sample`: sentences of one grammar, as a file."""

import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from zipf_rhm.cli import options


def sample(
    P: Annotated[str, Option("--P", metavar="N", help="Sentences to draw.")],
    out: Annotated[Path, Option(metavar="FILE", help="The file to write: .npz, .json or .csv.")],
    n_c: options.Classes = None,
    v: options.Vocabulary = None,
    m: options.Rules = None,
    s: options.Branching = None,
    L: options.Depth = None,
    a: options.Exponent = None,
    layer: options.Layer = None,
    probabilities: options.Probabilities = None,
    laws: options.Laws = None,
    seed: Annotated[str, Option(metavar="N", help="Seed of the sentences and of the grammar.")] = "0",
    grammar_seed: Annotated[
        str | None, Option(metavar="N", help="Seed of the grammar alone, to draw more of its sentences.")
    ] = None,
    grammar: Annotated[
        Path | None, Option(metavar="FILE", help="A saved grammar or sample, in place of the model options.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file that has other contents.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write sentences with their hidden symbols, rule ranks and grammar."""
    from zipf_rhm.errors import InputError
    from zipf_rhm.exact_numbers import as_integer
    from zipf_rhm.theory.grammar.sample_files import export_sample, load_sampled_grammar

    model = {"n_c": n_c, "v": v, "m": m, "s": s, "L": L, "a": a, "layer": layer, "laws": laws}
    count, sentence_seed = as_integer("P", P, 1), as_integer("seed", seed, 0)
    if grammar is None:
        source = options.model(probabilities, **model).grammar(
            as_integer("grammar-seed", grammar_seed or seed, 0)
        )
    elif options.model_arguments(probabilities, grammar_seed=grammar_seed, **model):
        raise InputError("--grammar replaces the model options and --grammar-seed: give one or the other.")
    else:
        source = load_sampled_grammar(grammar)
    # By default, a job's time limit or `kill` would end the process before it removes its unfinished file.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        files = list(map(str, export_sample(source, count, sentence_seed, out, overwrite=overwrite)))
    finally:
        signal.signal(signal.SIGTERM, previous)
    if as_json:
        options.print_json({"files": files, "P": count, "seed": sentence_seed, "rhm": source.rhm.to_dict()})
    else:
        print(f"Wrote {count} sentences of {source.rhm} to {' and '.join(files)}.")
