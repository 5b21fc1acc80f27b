"""Reading `index.toml`."""

import os
import re
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import regex  # type: ignore[import-untyped]

from mcpcaliper.index.config import (
    Caps,
    Category,
    FilterRules,
    GitHubSource,
    IndexConfig,
    Models,
    ModelSetting,
    Question,
    Schedule,
    ServerSetting,
    Sources,
)
from mcpcaliper.index.config_table import Table
from mcpcaliper.llm.choice import PROVIDERS, parse_model
from mcpcaliper.model.errors import InputError
from mcpcaliper.registry import DEFAULT_REGISTRY
from mcpcaliper.targets.files import is_foreign_path, read_text
from mcpcaliper.targets.toml import parse_toml

GITHUB_API = "https://api.github.com"
_COMPATIBLE = "compatible"
_PATHS = {"folder": "study", "site": "site", "labels": "labels.toml"}
_TABLES = ("sources", "filter", "models", "caps", "schedule", "category", "servers")


def load_config(path: str | Path) -> IndexConfig:
    """Contacts and writes nothing. Raises `InputError`, which names the key."""
    path = Path(path)
    keys = ("title", "lang", "place", "operator", "run_packages", *_PATHS, *_TABLES)
    top = Table(parse_toml(read_text(path), str(path)), keys, str(path))
    lang = top.text("lang") or "en"
    if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*", lang):
        raise top.wrong("lang", 'must be a language code, such as "en" or "ko"')
    models = _models(_section(top, "models", Models))
    folder, site, labels = _paths(top, path)
    return IndexConfig(
        path=path,
        folder=folder,
        site=site,
        labels=labels,
        title=top.required("title"),
        lang=lang.lower(),
        place=top.text("place"),
        operator=top.text("operator"),
        run_packages=top.flag("run_packages"),
        filter=_filter(_section(top, "filter", FilterRules)),
        models=models,
        caps=_caps(_section(top, "caps", Caps), models),
        schedule=_schedule(_section(top, "schedule", Schedule)),
        categories=_categories(top),
        servers=_servers(top),
        sources=_sources(_section(top, "sources", Sources)),
    )


def _names(record: type) -> list[str]:
    return [field.name for field in fields(record)]


def _section(top: Table, key: str, record: type) -> Table:
    return Table(top.get(key, {}), _names(record), f"{top.where}: [{key}]")


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _paths(top: Table, path: Path) -> list[Path]:
    found = {key: _path(top, key, path.parent, f"{path.stem}-{ending}") for key, ending in _PATHS.items()}
    site = os.path.realpath(found["site"])
    for what, other in (("this file", path), ("`folder`", found["folder"]), ("`labels`", found["labels"])):
        if Path(os.path.realpath(other)).is_relative_to(site):
            raise top.wrong("site", f"is replaced at every build, so it cannot hold {what}")
    if os.path.realpath(found["labels"]) == os.path.realpath(path):
        raise top.wrong("labels", "must be a file of its own")
    return list(found.values())


def _path(top: Table, key: str, folder: Path, default: str) -> Path:
    """A path that only Windows would follow is refused, or a new and empty study or labels file would be begun."""
    written = top.text(key)
    path = folder / os.path.expanduser(written or default)  # noqa: PTH111
    if written and not os.path.lexists(path):
        if re.search(r"[\x00-\x1f]", top.get(key)):
            raise top.wrong(key, "holds a backslash that TOML reads as an escape, such as \\t. Write / between folders")
        if is_foreign_path(written):
            raise top.wrong(key, "looks like a Windows path. Write / between folders, which works on every system")
    return path


def _sources(table: Table) -> Sources:
    registry, feeds = table.get("registry", False), table.get("feeds", [])
    if isinstance(registry, bool):
        registry = DEFAULT_REGISTRY if registry else None
    sources = Sources(
        registry=None if registry is None else table.url("registry", registry).rstrip("/"),
        github=_github(table),
        feeds=tuple(dict.fromkeys(table.url("feeds", url) for url in (feeds if isinstance(feeds, list) else [feeds]))),
    )
    if sources == Sources():
        raise InputError(f"{table.where} names no source. Set registry, github or feeds")
    return sources


def _github(sources: Table) -> GitHubSource | None:
    value = sources.get("github", False)
    if isinstance(value, bool):
        return GitHubSource(api=GITHUB_API) if value else None
    if isinstance(value, str):
        return GitHubSource(api=sources.url("github", value).rstrip("/"))
    if not isinstance(value, dict):
        raise sources.wrong("github", "must be true, the address of the API, or a table with `api` and `terms`")
    table = Table(value, _names(GitHubSource), f"{sources.where} github")
    return GitHubSource(api=table.url("api", table.get("api", GITHUB_API)).rstrip("/"), terms=table.texts("terms"))


def _filter(table: Table) -> FilterRules:
    rules = FilterRules(**{key: table.texts(key) for key in _names(FilterRules)})
    for script in rules.scripts:
        if not _is_script(script):
            raise table.wrong("scripts", f"holds {script!r}, which is no Unicode script such as Hangul, Han or Greek")
    for domain in rules.domains:
        if not regex.fullmatch(r"\.?[\w-]+(\.[\w-]+)*", domain):
            raise table.wrong("domains", f'holds {domain!r}, which is not the end of a host name, such as ".gov"')
    return rules


def _is_script(name: str) -> bool:
    try:
        return bool(re.fullmatch(r"[A-Za-z_ ]+", name) and regex.compile(rf"\p{{Script={name}}}"))
    except regex.error:
        return False


def _models(table: Table) -> Models:
    return Models(**{role: _model(table, role) for role in _names(Models) if table.get(role) is not None})


def _model(models: Table, role: str) -> ModelSetting:
    value = models.get(role)
    if not isinstance(value, str | dict):
        raise models.wrong(role, 'must be "PROVIDER:MODEL", or a table with `model`')
    keys = ["model", "reasoning", *(name for name in _names(ModelSetting) if name != "choice")]
    table = Table({"model": value} if isinstance(value, str) else value, keys, f"{models.where} {role}")
    text, reasoning = table.required("model"), table.text("reasoning")
    provider, _, name = (part.strip() for part in text.partition(":"))
    provider, known = provider.lower(), (*PROVIDERS, _COMPATIBLE)
    if provider not in known or not name:
        problem = f"unknown provider {provider!r}" if name else f"{text!r} is not PROVIDER:MODEL"
        raise InputError(f"{table.where}: {problem}. The providers are {', '.join(known)}")
    try:
        # A compatible server's names follow OpenAI's rules.
        choice = parse_model(f"openai:{name}" if provider == _COMPATIBLE else text, reasoning)
    except InputError as error:
        raise InputError(f"{table.where}: {error}") from None
    variable = table.text("key_variable")
    if variable and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable):
        raise table.wrong("key_variable", "must be the name of an environment variable, not the key itself")
    if provider == _COMPATIBLE and table.get("base_url") is None:
        raise table.wrong("base_url", f'is missing. Write {role} = {{ model = "{text}", base_url = "http://…/v1" }}')
    for key in ("base_url", "key_variable"):
        if provider != _COMPATIBLE and table.get(key) is not None:
            raise table.wrong(key, f'is for an OpenAI-compatible server. Write model = "{_COMPATIBLE}:{name}"')
    return ModelSetting(
        choice=replace(choice, provider=provider),
        base_url=table.url("base_url", table.get("base_url")) if provider == _COMPATIBLE else None,
        key_variable=variable,
        max_output_tokens=table.whole("max_output_tokens"),
        input_price=table.number("input_price"),
        output_price=table.number("output_price"),
    )


def _caps(table: Table, models: Models) -> Caps:
    caps = Caps(
        **_given(
            **{key: table.whole(key) for key in ("calls", "bytes", "model_calls", "tokens")},
            grader_calls=table.whole("grader_calls", least=0),
            timeout=table.number("timeout", zero=False),
            spend=table.number("spend"),
        )
    )
    for role in _names(Models):
        model = getattr(models, role)
        if caps.spend is not None and model and None in (model.input_price, model.output_price):
            raise table.wrong("spend", f"needs `input_price` and `output_price` of the {role} model")
    return caps


def _schedule(table: Table) -> Schedule:
    days = {key: table.number(key) for key in ("measure_days", "grade_days")}
    return Schedule(**_given(**days, answers=table.whole("answers"), gradings=table.whole("gradings")))


def _categories(top: Table) -> tuple[Category, ...]:
    values = top.get("category", [])
    if not isinstance(values, list):
        raise top.wrong("category", "is written [[category]], with two brackets")
    found: dict[str, Category] = {}
    for number, value in enumerate(values, 1):
        table = Table(value, _names(Category), f"{top.where}: category {number}")
        name = table.required("name")
        if name.casefold() in found:
            raise InputError(f"{top.where}: there are two categories named `{name}`")
        found[name.casefold()] = Category(
            name=name, title=table.text("title"), terms=table.texts("terms"), questions=_questions(table)
        )
    return tuple(found.values())


def _questions(category: Table) -> tuple[Question, ...]:
    values = category.get("questions", [])
    if not (isinstance(values, list) and all(isinstance(value, str | dict) for value in values)):
        raise category.wrong("questions", "must be a list of texts, or of tables with `text` and `reference`")
    questions = []
    for number, value in enumerate(values, 1):
        where = f"{category.where}, question {number}"
        table = Table({"text": value} if isinstance(value, str) else value, _names(Question), where)
        questions.append(Question(text=table.required("text"), reference=table.text("reference")))
    return tuple(questions)


def _servers(top: Table) -> dict[str, ServerSetting]:
    values = top.get("servers", {})
    if not isinstance(values, dict):
        raise top.wrong("servers", 'is written [servers."NAME"], once for each server')
    tables = {
        name: Table(value, _names(ServerSetting), f'{top.where}: [servers."{name}"]') for name, value in values.items()
    }
    return {
        name: ServerSetting(allow_tools=table.texts("allow_tools"), operator=table.flag("operator"))
        for name, table in tables.items()
    }
