"""Render a variant's Jinja template as Stan source code."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from stanmodels.catalogue import Variant

_ENVIRONMENT = Environment(
    loader=PackageLoader("stanmodels"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(variant: Variant) -> str:
    """Return the variant's complete Stan program.

    Parameters
    ----------
    variant : Variant
        The variant whose template is rendered with its `switches`.

    Returns
    -------
    str
        Stan source code without `#include` directives.

    Raises
    ------
    jinja2.TemplateNotFound
        If the variant's template does not exist.
    jinja2.UndefinedError
        If the template uses a variable that is not in `variant.switches`.
    """
    template = _ENVIRONMENT.get_template(f"{variant.template or variant.family}.stan.jinja")
    return template.render(variant=variant, **variant.switches)
