from . import empirics as empirics
from . import theory as theory
from . import validation as validation
from .theory.errors import InputError as InputError
from .theory.grammar import Grammar as Grammar
from .theory.rhm import RHM as RHM
from .theory.trees import Trees as Trees
