"""Column names and labels that reveal a borrower's protected traits, which no model may learn from."""

import re
import unicodedata

# Whole words, in English and in the languages of the larger European markets.
_TRAITS = {
    "religion": "religion religious faith church konfession",
    "race": "race ethnic ethnicity nationality citizenship language nationalitat staatsangehorigkeit "
    "nationalitet medborgarskap statsborgerskap statsborgerskab kansalaisuus",
    "sex": "sex gender salutation male female woman mr mrs miss geschlecht anrede herr frau sexe sexo genero "
    "kon kjønn køn sukupuoli kvinna kvinne kvinde nainen geslacht",
    "age": "age birth birthday birthdate born dob retired retiree pension pensioner alter geburtsdatum "
    "geburtsjahr edad naissance alder fodelsedatum fodelsear fødselsdato fødselsar ika syntymaaika leeftijd",
    "family status": "marital married spouse divorced widowed wedding marriage engagement baby adoption "
    "child children dependant dependants dependent dependents family maternity pregnancy alimony "
    "familienstand kinder hochzeit civilstand sivilstand sivilstatus "
    "civilstatus siviilisaaty brollop bryllup",
    "disability": "disability disabled handicap behinderung",
}
# What else has an age.
_NOT_PEOPLE = {"credit", "account", "accounts", "acct", "loan", "file", "line", "history", "trade", "trades",
               "business", "company", "vehicle", "car", "property", "building", "bureau"}  # fmt: skip


def words_of(name: str) -> list[str]:
    """Split a name into lower-case words: "NrOfDependants_2" is nr, of, dependants, 2."""
    return re.findall(
        r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).lower()
    )


def is_postcode(name: str) -> bool:
    """Tell whether a column's name is that of a zip code or a postcode."""
    return bool(
        re.search(r"\b(zip|zipcode|post ?code|postal|plz|postnummer|postnr)\b", " ".join(words_of(name)))
    )


def protected_trait(name: str) -> str | None:
    """Find the protected trait that a column's name or a label reveals, such as "family status"."""
    words = set(words_of(re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))))  # less accents
    if words & _NOT_PEOPLE:
        words -= {"age", "alter"}
    return next((trait for trait, signs in _TRAITS.items() if words & set(signs.split())), None)
