from . import empirics as empirics
from . import theory as theory
from . import validation as validation
from .errors import InputError as InputError
from .theory.grammar.grammar import Grammar as Grammar
from .theory.grammar.rhm import RHM as RHM
from .theory.grammar.trees import Trees as Trees
