"""Compiling raterstan's programs before any timing starts."""

from raterstan.backend.compiler import compile_program
from raterstan.backend.toolchain import get_toolchain


def compile_model(model):
    return compile_program(model.stan_code(), model.name, get_toolchain())
