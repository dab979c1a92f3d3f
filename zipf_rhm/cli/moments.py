def moments() -> None:
    raise NotImplementedError
