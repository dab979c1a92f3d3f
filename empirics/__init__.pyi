from .runs import load_run_grammar as load_run_grammar
from .runs import load_runs as load_runs
