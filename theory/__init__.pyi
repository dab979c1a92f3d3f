from .correlations.ensemble import moments as moments
from .grammar import Grammar as Grammar
from .rhm import RHM as RHM
from .trees import Trees as Trees
