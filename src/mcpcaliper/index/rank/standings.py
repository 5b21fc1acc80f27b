"""Decides which marks count, and gives each entrant a rank or a reason."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from mcpcaliper.analysis import ranking
from mcpcaliper.index.evidence import Entrant, Grading, Standing, Terms, Transcript, Unranked


@dataclass
class _File:
    """All that a contest holds on one entrant."""

    entrant: Entrant
    answered: set[tuple[int, int]] = field(default_factory=set)
    """Question and run."""
    gradings: list[Grading] = field(default_factory=list)

    def evidence(self) -> ranking.Evidence:
        questions: dict[int, dict[int, list[ranking.Scores]]] = defaultdict(lambda: defaultdict(list))
        for grading in self.gradings:
            for mark in grading.marks:
                is_judged = any(score is not None for score in mark.scores.values())
                if is_judged and mark.fault != "model" and (grading.question, mark.run) in self.answered:
                    questions[grading.question][mark.run].append(mark.scores)
        return {question: list(runs.values()) for question, runs in questions.items()}

    def disqualified(self) -> Unranked | None:
        if self.entrant.left_out:
            return self.entrant.left_out
        votes = {
            "credential-required": sum(grading.needs_key for grading in self.gradings),
            "off-category": sum(grading.off_category for grading in self.gradings),
        }
        for code, count in votes.items():
            if 2 * count > len(self.gradings):
                return Unranked(code=code, basis=f"{count} of {len(self.gradings)} gradings say so")
        return None

    def standing(self) -> Standing:
        """Without its place."""
        # Gradings cut their quotes differently, so a run has as many mistakes as any one grading found in it.
        found: Counter[tuple[str, int, int]] = Counter()
        for grading in self.gradings:
            found |= Counter(
                (origin, grading.question, mark.run)
                for mark in grading.marks
                for origin, _ in {(mistake.origin, mistake.quote) for mistake in mark.mistakes}
            )
        origins = Counter(origin for origin, _, _ in found.elements())
        return Standing(
            server=self.entrant.server,
            name=self.entrant.name,
            category=self.entrant.category,
            server_mistakes=origins["server"],
            model_mistakes=origins["model"],
        )


def standings(
    terms: Terms, entrants: Iterable[Entrant], transcripts: Iterable[Transcript], gradings: Iterable[Grading]
) -> tuple[list[Standing], ranking.Variances]:
    """With the variances pooled over every category."""
    files = {entrant.server: _File(entrant) for entrant in entrants}
    for transcript in transcripts:
        if transcript.failure is None and transcript.server in files:
            files[transcript.server].answered.add((transcript.question, transcript.run))
    for grading in gradings:
        if grading.failure is None and grading.server in files:
            files[grading.server].gradings.append(grading)

    results = []
    categories = defaultdict(list)
    for file in files.values():
        if reason := file.disqualified():
            results.append(replace(file.standing(), unranked=reason))
        else:
            categories[file.entrant.category].append(file)
    pooled = ranking.variances(file.evidence() for rivals in categories.values() for file in rivals)
    for rivals in categories.values():
        results += _rank_category(rivals, terms.answers, pooled)
    return results, pooled


def _rank_category(rivals: Sequence[_File], runs_asked: int, pooled: ranking.Variances) -> list[Standing]:
    evidence = {file.entrant.server: file.evidence() for file in rivals}
    questions = ranking.compared_questions(evidence.values())
    compared = {
        server: {question: runs[question] for question in sorted(questions)}
        for server, runs in evidence.items()
        if ranking.is_enough(runs, questions, runs_asked)
    }
    estimates = {server: ranking.estimate(runs, pooled) for server, runs in compared.items()}
    ranks = ranking.shared_ranks(estimates)

    def placed(standing: Standing) -> Standing:
        server = standing.server
        if server not in ranks:
            return replace(standing, unranked=_too_little(evidence[server], questions, runs_asked))
        own = ranking.variances([compared[server]])
        return replace(
            standing,
            rank=ranks[server],
            score=estimates[server].score,
            standard_error=estimates[server].standard_error,
            axes=ranking.axis_means(compared[server]),
            answerer_variance=own.answerer,
            grader_variance=own.grader,
        )

    return [placed(file.standing()) for file in rivals]


def _too_little(evidence: ranking.Evidence, questions: set[int], runs_asked: int) -> Unranked:
    counted = (
        f"question {question + 1}: {len(evidence.get(question, ()))} of {runs_asked} runs count"
        for question in sorted(questions)
    )
    return Unranked(code="too-little-evidence", basis="; ".join(counted) or "no run counts")
