"""Which compiled model fits a response."""

from shapdist.families.model import Model
from shapdist.model.compiled.glm import CompiledGlm


def backend_of(model: Model) -> type[CompiledGlm]:
    if model.follow_up is None:
        return CompiledGlm
    from shapdist.model.compiled.cox import CompiledCox

    return CompiledCox
