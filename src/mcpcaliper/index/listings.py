"""What a survey finds out about a server. The field names are part of the stored format, and text is untrusted."""

from dataclasses import dataclass
from typing import Literal

from mcpcaliper.model.vocabulary import Liveness, Outcome

Provenance = Literal["registry", "feed", "manifest", "readme"]
"""`readme` is a guess."""


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    url: str
    provenance: Provenance
    transport: Literal["auto", "sse"] = "auto"
    shared: bool = False
    """A guess that other projects' READMEs hold too. It is someone else's, unless it speaks MCP."""
    headers: tuple[tuple[str, str], ...] = ()
    """Those that it was measured with: fixed by its registry row, and never a credential."""


@dataclass(frozen=True, kw_only=True)
class PackageName:
    ecosystem: str
    name: str
    provenance: Provenance
    version: str | None = None


@dataclass(frozen=True, kw_only=True)
class Domain:
    host: str
    provenance: Provenance


@dataclass(frozen=True, kw_only=True)
class Repository:
    """`None` is not seen."""

    url: str
    github: str | None = None
    """`owner/name`, where it is on GitHub."""
    public: bool | None = None
    licence: str | None = None
    """An SPDX id, `other`, or `none` where the repository was seen to have no licence."""
    checked_at: str | None = None


@dataclass(frozen=True, kw_only=True)
class Listing:
    """One server, merged from all sources."""

    id: str
    """The same in every round, also after a change of name."""
    name: str
    """Unique in a round."""
    former_names: tuple[str, ...] = ()
    title: str | None = None
    description: str = ""
    keywords: tuple[str, ...] = ()
    """Topics, tags and the names of APIs."""
    website: str | None = None
    sources: tuple[str, ...] = ()
    repository: Repository | None = None
    endpoints: tuple[Endpoint, ...] = ()
    packages: tuple[PackageName, ...] = ()
    domains: tuple[Domain, ...] = ()
    row: str | None = None
    """The blob that holds its registry row."""
    carried: bool = False
    """No source gave it this time. It is here because it was listed before."""
    since: int | None = None
    """The earlier survey that first knew it by this id. Where two listings merge, the older id stays."""


@dataclass(frozen=True, kw_only=True)
class Blind:
    """Something that a stage could not see."""

    stage: str
    source: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Decision:
    verdict: Literal["keep", "review", "drop"]
    code: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Label:
    category: str | None
    data_provider: bool | None
    why: str
    by: Literal["model", "keywords", "person"]
    labelled_at: str
    model: str | None = None


@dataclass(frozen=True, kw_only=True)
class Quality:
    """Counts of tools."""

    tools: int
    malformed: int
    described: int
    """With a description of 20 characters or more."""
    median_description: float | None
    with_inputs: int
    with_output_schema: int
    annotated: int
    read_only: int


@dataclass(frozen=True, kw_only=True)
class PackageCheck:
    package: PackageName
    exists: bool | None
    checked_at: str
    released_at: str | None = None
    suspect: str | None = None
    """Why the name may be a stranger's."""


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """`outcome` is `None` where nothing was tried."""

    measured_at: str
    place: str | None
    liveness: Liveness
    outcome: Outcome | None
    evidence: str
    endpoint: Endpoint | None = None
    position: int | None = None
    """Of its attempt in the study's run."""
    run: int | None = None
    barrier: Literal["credentials", "payment"] | None = None
    error_body: str | None = None
    cold_ms: float | None = None
    warm_ms: float | None = None
    quality: Quality | None = None
    self_hosting: Literal["packaged", "source-only", "unknown"] = "unknown"
    package: PackageCheck | None = None


def in_population(decision: Decision, label: Label | None) -> bool:
    """Whether a server is measured."""
    return decision.verdict == "keep" or (decision.verdict == "review" and bool(label and label.data_provider))
