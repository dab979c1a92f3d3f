def derive() -> None:
    raise NotImplementedError
