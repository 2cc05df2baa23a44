"""Operations: the contract, the ways in which users define one, and the built-in ones."""
