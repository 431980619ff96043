"""How strongly each kind of clue in a report points to each file."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hearth.services.lib.codeindex.schema import Edge, Role
from hearth.services.lib.codeindex.words import stem
from hearth.services.lib.storage import Database
from hearth.services.retriever import lanes
from hearth.services.retriever.reports.clues import Clues
from hearth.services.retriever.reports.postings import Mask, Numbers, Postings, Scores

_MOST_NAMES = 300
_MOST_NAMESAKES = 60
_MOST_PATHS = 40
_COMPARED_CHUNKS = 100
_SEEDS = 10
_USUAL_WORDS, _MOST_FOR_FRAMES = 100, 12
_CALLING = (Edge.CALLS, Edge.USES)


class Signals(NamedTuple):
    by_file: dict[str, Scores]
    by_chunk: Scores  # says where in a file to look


def signals_of(index: Database, postings: Postings, clues: Clues) -> Signals:
    found: dict[str, Scores] = {}
    by_words = np.zeros(len(postings.file_of))
    for part, words in (("title", clues.title), ("text", clues.words)):
        by_file, by_chunk = postings.scores(words)
        by_words += _relative(by_chunk, postings.is_code[postings.file_of]) / 2
        found[f"{part}_in_file"] = _relative(by_file, postings.is_code)
        found[f"{part}_in_chunk"] = _relative(postings.best_by_file(by_chunk), postings.is_code)
        found[f"{part}_in_names"] = _relative(postings.scores(words, "name")[0], postings.is_code)
        found[f"{part}_rare"] = postings.rare(words)
    found["file_name"] = _named_by(postings, postings.name_stems, clues.words)
    found["folder_name"] = _named_by(postings, postings.folder_stems, clues.words)
    found["path"] = _mentioned(index, postings, clues.paths)
    found["path_in_title"] = _mentioned(index, postings, clues.title_paths)
    found["module"] = _modules(postings, clues)

    defined, in_title = (_definitions(index, postings, names) for names in (clues.names, clues.title_names))
    framed = np.zeros(len(postings.file_of))
    for place, strength in lanes.by_frames(index, clues.text).items():
        framed[place.id] = strength
    compared = [postings.leading(by_words, Role.CODE, _COMPARED_CHUNKS)]
    compared += [postings.leading(postings.scores(message)[1], Role.CODE, _SEEDS) for message in clues.messages]
    quoted = np.log1p(_shared_phrases(index, postings, clues.text, np.unique(np.concatenate(compared))))
    found |= {
        name: postings.best_by_file(one) for name, one in (("defines", defined), ("frames", framed), ("quoted", quoted))
    }

    # Matches of words count from the best one, however poor it is. So where there are few, a traceback must weigh more.
    found["frames"] *= min(max(1, _USUAL_WORDS / (len(clues.words) + 1)), _MOST_FOR_FRAMES)

    by_chunk = by_words + defined / 2 + in_title / 2 + framed + quoted / 4
    found["best_chunk"] = _relative(postings.best_by_file(by_chunk), postings.is_code)
    found["callee"] = _reached(index, postings, by_chunk, _CALLING)
    found["callee_of_named"] = _reached(index, postings, defined + in_title + framed, _CALLING)
    found["caller"] = _reached(index, postings, by_chunk, _CALLING, backwards=True)
    found["base"] = _reached(index, postings, by_chunk, (Edge.INHERITS,))
    found["folder"] = _of_folders(postings, found["title_in_file"] + found["text_in_file"] + found["best_chunk"])
    found["size"] = np.log1p(postings.chunks) / 5
    return Signals(found, by_chunk)


def _relative(scores: Scores, among: Mask) -> Scores:
    """To the best of the source code."""
    return scores / float(scores[among].max(initial=0) or scores.max(initial=0) or 1)


def _named_by(postings: Postings, stems_by_file: dict[int, set[str]], words: Iterable[str]) -> Scores:
    """How much of each file's name the words have. A word that many names share counts for less."""
    asked, scores = set(map(stem, words)), np.zeros(len(postings.roles))
    shared = {file: own & asked for file, own in stems_by_file.items() if not own.isdisjoint(asked)}
    holders = Counter(word for file, words in shared.items() if postings.is_code[file] for word in words)
    for file, common in shared.items():
        scores[file] = math.fsum(max(1, holders[word]) ** -0.3 for word in common) / len(stems_by_file[file]) ** 0.5
    return np.minimum(scores, 1)


def _definitions(index: Database, postings: Postings, names: dict[str, float]) -> Scores:
    """By chunk. `Store.save` names the class too, and where no such method exists, any `save`."""
    scores = np.zeros(len(postings.file_of))
    owners = {
        owner: names[name] for name in names for owner in (name.partition(".")[0], name.rpartition(".")[0]) if owner
    }
    sql = """select chunks.id, chunks.file, module || '.' || qualified
             from symbols join files on files.id = symbols.file
             join chunks on chunks.file = symbols.file and symbol = symbols.id and part = 0
             where name = ?1 collate nocase and name = ?1 and role = ?2 and scope != '' limit ?3"""
    for name, sureness in sorted((owners | names).items(), key=lambda pair: -pair[1])[:_MOST_NAMES]:
        rows = index.rows(sql, name.rpartition(".")[2], Role.CODE, _MOST_NAMESAKES)
        rows = [row for row in rows if f".{row[2]}".endswith(f".{name}")] or rows
        files = {file: chunk for chunk, file, _ in rows}
        for chunk in files.values():
            scores[chunk] = max(scores[chunk], sureness / len(files))
    return scores


def _mentioned(index: Database, postings: Postings, paths: list[str]) -> Scores:
    scores = np.zeros(len(postings.roles))
    for written in paths[:_MOST_PATHS]:
        files = lanes.files_called(index, written)
        for file in files:
            scores[file] = max(scores[file], 1 / len(files))
    return scores


def _modules(postings: Postings, clues: Clues) -> Scores:
    """The longest start of a dotted name that is a module, or the end of one's name."""
    scores = np.zeros(len(postings.roles))
    for name in (name for name in clues.names if "." in name):
        steps = name.split(".")
        for end in range(len(steps), 1, -1):
            start = ".".join(steps[:end])
            if files := [file for module, file in postings.modules.items() if f".{module}".endswith(f".{start}")]:
                scores[files] = np.maximum(scores[files], 1 / len(files))
                break
    return scores


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return set(zip(words, words[1:], words[2:], strict=False))


def _shared_phrases(index: Database, postings: Postings, report: str, chunks: Numbers) -> Scores:
    """Runs of three words, which a message shares with its format string, and pasted code with its source."""
    said, scores = _phrases(report), np.zeros(len(postings.file_of))
    sql = "select chunks.id, text from json_each(?) join chunks on chunks.id = value"
    shared = {chunk: _phrases(text) & said for chunk, text in index.rows(sql, json.dumps(chunks.tolist()))}
    holders = Counter(phrase for phrases in shared.values() for phrase in phrases)
    for chunk, phrases in shared.items():
        scores[chunk] = math.fsum(1 / holders[phrase] for phrase in phrases)
    return scores


def _reached(
    index: Database, postings: Postings, by_chunk: Scores, kinds: tuple[Edge, ...], *, backwards: bool = False
) -> Scores:
    """Each of the best chunks shares its score among the other files that are one edge away."""
    seeds = postings.leading(by_chunk, Role.CODE, _SEEDS)
    near, far = ("target", "source") if backwards else ("source", "target")
    sql = f"""select distinct symbols.file from chunks join edges on {near} = symbol join symbols on symbols.id = {far}
              where chunks.id = ? and symbols.file != chunks.file and edges.kind in (select value from json_each(?))
              limit {_MOST_NAMESAKES}"""
    scores = np.zeros(len(postings.roles))
    for seed in seeds.tolist():
        if files := index.column(sql, seed, json.dumps(kinds)):
            scores[files] += by_chunk[seed] / by_chunk[seeds[0]] / len(files) ** 0.5
    return np.log1p(scores)


def _of_folders(postings: Postings, by_file: Scores) -> Scores:
    """How well each file's folder matches, which its best files decide."""
    totals = np.bincount(postings.folders, np.exp(3 * by_file * postings.is_code) * postings.is_code)
    return np.sqrt(_relative(totals[postings.folders].astype(float), postings.is_code))
