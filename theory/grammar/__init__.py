"""The model: rule laws, the ensemble, one grammar, its sentences and their files."""
