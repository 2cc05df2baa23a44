"""Contenders, the turns that they take, and the hardware's limit."""
