"""The mathematics of a label: a small part of LaTeX, which a paper, a figure and a page can all set.

It is parsed and written anew, so nothing but the commands listed here reaches LaTeX or Matplotlib.
"""

import re
import unicodedata
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from specc.errors import suggestion

Markup: TypeAlias = Sequence["str | tuple[str, Markup]"]
"""Texts, and pairs of an HTML tag and its content."""


def _pairs(text: str) -> dict[str, str]:
    return {"\\" + pair[:-1]: pair[-1] for pair in text.split()}


_SMALL_GREEK = _pairs(
    "alphaα betaβ gammaγ deltaδ epsilonϵ varepsilonε zetaζ etaη thetaθ varthetaϑ iotaι kappaκ lambdaλ muμ "
    "nuν xiξ piπ rhoρ varrhoϱ sigmaσ tauτ upsilonυ phiϕ varphiφ chiχ psiψ omegaω ellℓ"
)
_SIGNS = _pairs(
    "GammaΓ DeltaΔ ThetaΘ LambdaΛ XiΞ PiΠ SigmaΣ UpsilonΥ PhiΦ PsiΨ OmegaΩ cdot· times× pm± leq≤ geq≥ neq≠ "
    "approx≈ sim∼ infty∞ partial∂ sum∑ perp⊥ parallel∥ circ∘ prime′ to→ %% ## __ {{ }}"
)
_SPACES = {r"\,": "\u2009", r"\;": " ", "\\ ": " "}
_WORDS = {"\\" + word: word for word in ("min", "max", "log", "ln", "exp", "sin", "cos", "tan")}
_ACCENTS = {r"\bar": "\u0304", r"\hat": "\u0302", r"\tilde": "\u0303", r"\dot": "\u0307", r"\ddot": "\u0308"}
_FONTS = {r"\mathrm": "", r"\mathit": "i", r"\mathbf": "b"}
_PLAIN = _SIGNS | _SPACES | _WORDS
_SAME = {r"\le": r"\leq", r"\ge": r"\geq", r"\overline": r"\bar", "µ": r"\mu", "−": "-", "~": "\\ "} | {
    sign: command for command, sign in (_SMALL_GREEK | _SIGNS).items() if not sign.isascii()
}
COMMANDS = (*_SMALL_GREEK, *_PLAIN, *_ACCENTS, *_FONTS, r"\text", r"\frac", r"\sqrt")
_LONGEST = 200
_DEEPEST = 6


class Notation(NamedTuple):
    latex: str
    markup: Markup


def notation(source: str) -> Notation:
    """Raises ValueError, with a sentence for the user.

    >>> notation("f_c")
    Notation(latex='f_{c}', markup=[('i', ['f']), ('sub', [('i', ['c'])])])
    """
    if len(source) > 20 * _LONGEST or len(source.replace("{", "").replace("}", "")) > _LONGEST:
        raise ValueError(f"It is longer than {_LONGEST} characters.")
    tokens = deque(_SAME.get(one, one) for one in re.findall(r"\\[a-zA-Z]+|\\.|.", source, re.DOTALL))
    whole = _row(tokens, "i", 0)
    if tokens:
        raise ValueError("A `}` closes nothing.")
    if not as_text(whole.markup).strip():
        raise ValueError("It is empty.")
    return whole


def as_factor(source: str) -> str:
    r"""LaTeX that can be multiplied, or raised to a power, without changing its meaning.

    >>> as_factor("f_c"), as_factor("a/d"), as_factor("f^*")
    ('f_{c}', '\\left(a/d\\right)', '{f^{*}}')
    """
    latex, markup = notation(source)
    line = _on_the_line(markup)
    if not (line.isalpha() and (len(line) == 1 or re.match(rf"\\math..\{{{line}\}}", latex))):
        return rf"\left({latex}\right)"
    return f"{{{latex}}}" if "^" in latex else latex


def _on_the_line(markup: Markup) -> str:
    """Without scripts and primes."""
    bases = [one for one in markup if isinstance(one, str) or one[0] not in ("sub", "sup")]
    return "".join(one for one in as_text(bases) if one != "′" and not unicodedata.combining(one))


def as_text(markup: Markup) -> str:
    """For places that can set no subscript.

    >>> as_text(notation("f_{ck}/d^2").markup)
    'f_ck/d^2'
    """
    starts = {"sub": "_", "sup": "^"}
    return "".join(
        one if isinstance(one, str) else starts.get(one[0], "") + as_text(one[1]) for one in markup
    )


def _next(tokens: deque[str]) -> str:
    """The next token that is no space, which stays in `tokens`. It is empty at the end."""
    while tokens and tokens[0] == " ":
        tokens.popleft()
    return tokens[0] if tokens else ""


def _row(tokens: deque[str], font: str, depth: int) -> Notation:
    latex, markup = "", []
    while _next(tokens) not in ("", "}"):
        base = Notation("{}", []) if tokens[0] in ("_", "^", "'") else _atom(tokens, font, depth)
        scripts: dict[str, Notation] = {}
        primes = 0
        while (sign := _next(tokens)) in ("_", "^", "'"):
            tokens.popleft()
            if ("^" if sign == "'" else sign) in scripts:
                raise ValueError(f"A symbol has two {'sub' if sign == '_' else 'super'}scripts. Use braces.")
            if sign == "'":
                primes += 1
            else:
                scripts[sign] = _argument(tokens, sign, font, depth)
        below, above = scripts.get("_"), scripts.get("^")
        raised = r"{\prime}" * primes + (above.latex if above else "")
        latex += base.latex + (f"_{{{below.latex}}}" if below else "") + (f"^{{{raised}}}" if raised else "")
        markup += [*base.markup, *"′" * primes, *([("sub", below.markup)] if below else [])]
        if above:
            # These two characters are raised already.
            high = {"∘": "°", "′": "′"}.get(as_text(above.markup))
            markup.append(high or ("sup", above.markup))
    return Notation(latex, markup)


def _argument(tokens: deque[str], of: str, font: str, depth: int) -> Notation:
    if depth >= _DEEPEST:
        raise ValueError("It is nested too deeply.")
    if _next(tokens) == "{":
        tokens.popleft()
        inside = _row(tokens, font, depth + 1)
        if not tokens:
            raise ValueError("A `{` is never closed.")
        tokens.popleft()
    else:
        inside = Notation("", []) if _next(tokens) in ("", "}", "_", "^") else _atom(tokens, font, depth + 1)
    if of and not inside.markup:
        raise ValueError(f"Nothing follows `{of}`.")
    return inside


def _atom(tokens: deque[str], font: str, depth: int) -> Notation:
    if tokens[0] == "{":
        inside = _argument(tokens, "", font, depth)
        # Braces around one command are how it is written here, so parsing it again gives the same.
        return inside if inside.latex[1:-1] in COMMANDS else Notation(f"{{{inside.latex}}}", inside.markup)
    token = tokens.popleft()
    if token in _SMALL_GREEK:
        return Notation(f"{{{token}}}", [("i", [_SMALL_GREEK[token]])])
    if token in _PLAIN:
        return Notation(f"{{{token}}}", [_PLAIN[token]])
    if token.isascii() and token.isalpha():
        return Notation(token, [(font, [token]) if font else token])
    if token in set("0123456789+-=<>/()[]|,.:;*!"):
        return Notation(token, [token.replace("-", "−")])
    if token == r"\text":
        for at in range(1, tokens.index("}") if _next(tokens) == "{" and "}" in tokens else 0):
            tokens[at] = "\\ " if tokens[at] == " " else tokens[at]
        token = r"\mathrm"
    if token in _FONTS:
        inside = _argument(tokens, token, _FONTS[token], depth)
        return Notation(f"{token}{{{inside.latex}}}", inside.markup)
    if token in _ACCENTS:
        inside = _argument(tokens, token, font, depth)
        if len(letter := as_text(inside.markup)) != 1:
            raise ValueError(f"`{token}` goes over one letter, as in `{token}{{x}}_1`.")
        letter = unicodedata.normalize("NFC", letter + _ACCENTS[token])
        return Notation(f"{token}{{{inside.latex}}}", [(font, [letter]) if font else letter])
    if token == r"\sqrt":
        if _next(tokens) == "[":
            raise ValueError("Write other roots as powers, as in `x^{1/3}`.")
        inside = _argument(tokens, token, font, depth)
        return Notation(rf"\sqrt{{{inside.latex}}}", ["√", *_as_one(inside.markup)])
    if token == r"\frac":
        over, under = (_argument(tokens, token, font, depth) for _ in range(2))
        markup = [*_as_one(over.markup), "/", *_as_one(under.markup)]
        return Notation(rf"\frac{{{over.latex}}}{{{under.latex}}}", markup)
    if token[1:].isalpha():
        raise ValueError(f"`{token}` is not among the commands of a label. {suggestion(token, COMMANDS)}")
    raise ValueError(f"`{token}` cannot be part of it. Put that outside the `$...$`.")


def _as_one(markup: Markup) -> Markup:
    """In brackets, unless it is a number or one symbol with its scripts."""
    text = _on_the_line(markup)
    return markup if len(text) == 1 or text.isdigit() else ["(", *markup, ")"]
