"""Invented papers that cite each other, for trying the taggers."""

import datetime as dt

import numpy as np
import polars as pl

from goeswith.core.errors import check_count
from goeswith.core.fork import fork_safe
from goeswith.core.memory import require
from goeswith.core.sparse import group
from goeswith.data.corpus import Corpus, dated
from goeswith.data.dataset import Dataset, Origin
from goeswith.data.ids import Ids
from goeswith.data.links import Links

_GENERAL = "Humans, Female, Male, Adult, Animals, Mice, Aged, Child, Risk Factors, Treatment Outcome"
_FIELDS = (
    "Asthma, Lung, Bronchodilators, Allergens, Spirometry, Air Pollution, Cough, Eosinophils, Inhalers, Pollen",
    "Diabetes, Insulin, Blood Glucose, Metformin, Pancreas, Obesity, Retinopathy, Hypoglycemia, Diet, Ketosis",
    "Hypertension, Blood Pressure, Kidney, Diuretics, Sodium, Renin, Arteries, Proteinuria, Dialysis, Edema",
    "Heart Failure, Myocardium, Echocardiography, Arrhythmia, Stents, Statins, Cholesterol, Angina, Aorta, Troponin",
    "Stroke, Brain, Thrombosis, Anticoagulants, Rehabilitation, Aphasia, Tomography, Gait, Aspirin, Hemorrhage",
    "Dementia, Memory, Amyloid, Hippocampus, Cognition, Neurons, Caregivers, Microglia, Atrophy, Synapses",
    "Depression, Anxiety, Serotonin, Psychotherapy, Sleep, Cortisol, Stress, Lithium, Fatigue, Loneliness",
    "Arthritis, Joints, Cartilage, Pain, Knee, Inflammation, Methotrexate, Exercise, Collagen, Prostheses",
    "Melanoma, Skin, Metastasis, Immunotherapy, Mutation, Biopsy, Sunlight, Lymph Nodes, Apoptosis, Survival",
    "Hepatitis, Liver, Antivirals, Cirrhosis, Interferon, Transplantation, Bile, Alcohol, Jaundice, Genotype",
    "Malaria, Mosquitoes, Parasites, Fever, Insecticides, Anemia, Drug Resistance, Quinine, Spleen, Rainfall",
    "Influenza, Vaccines, Antibodies, Epidemics, Pneumonia, Viruses, Quarantine, Poultry, Masks, Seasons",
)
_TAGS_PER_FIELD = 10
_DOCS_PER_FIELD = 333
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aiou"]
_OPENINGS = ("A study of", "Notes on", "A review of", "New findings on", "Measuring", "Revisiting")
_FIRST_DAY, _DAYS = dt.date(2000, 1, 1), 25 * 365


@fork_safe
def citations(documents: int = 2000, seed: int = 0, references: int = 10) -> Corpus:
    """Invented papers with subject terms, dates, titles and about so many ``references`` each.

    Papers are numbered from 1, oldest first. Each belongs to two fields, takes its terms from those and from some
    general ones, and mostly cites earlier papers of its fields, of which a few become hubs. The newest twentieth have
    no terms yet, nor have a tenth of the rest. The vocabulary grows with the papers, to 30,000 terms for a million.

    >>> import goeswith as gw
    >>> papers = gw.datasets.citations(500)
    >>> papers.documents.shape, papers.links.directed
    ((500, 3), True)
    """
    n_docs, references = check_count("documents", documents), check_count("references", references)
    random = np.random.default_rng(check_count("seed", seed, 0))
    require(n_docs * (800 + 60 * references), f"Inventing {n_docs:,} papers", "Ask for fewer.")
    n_fields = max(len(_FIELDS), n_docs // _DOCS_PER_FIELD)
    main = random.integers(n_fields, size=n_docs)
    fields = np.stack([main, (main + random.geometric(0.4, n_docs)) % n_fields], axis=1).astype(np.int32)
    names = _names(n_fields)
    docs, tags = _tags(fields, n_fields, random)

    ids = Ids(pl.Series(np.arange(1, n_docs + 1)))
    # A paper's last tags are its fields' own, and it names two of them.
    ends = np.cumsum(np.bincount(docs))
    first, second = (names.gather(tags[ends - back]) for back in (random.integers(2, 4, n_docs), 1))
    openings = pl.Series(_OPENINGS).gather(random.integers(len(_OPENINGS), size=n_docs))
    table = pl.DataFrame(
        {
            "doc": ids.labels,
            "date": np.datetime64(_FIRST_DAY) + np.arange(n_docs) * _DAYS // n_docs,
            "text": openings + " " + (first + " and " + second).str.to_lowercase(),
        }
    )
    tagged = (random.random(n_docs) >= 0.1) & (np.arange(n_docs) < n_docs * 0.95)
    tag_ids, codes = Ids.encode(names)
    data = Dataset({"basket": docs, "item": codes[tags]}, {"basket": ids, "item": tag_ids}).take(tagged[docs])
    links = Links.coded(ids, *_references(fields, n_fields, references, random), True, Origin())
    return Corpus(dated(data, table), Links(ids, links.matrix), table, Origin())


def _names(n_fields: int) -> pl.Series:
    """The general terms, and then each field's. Those of further fields are made of syllables."""
    names = ", ".join([_GENERAL, *_FIELDS]).split(", ")
    numbers = np.arange((n_fields - len(_FIELDS)) * _TAGS_PER_FIELD)
    syllables = (np.array(_SYLLABLES)[numbers // len(_SYLLABLES) ** place % len(_SYLLABLES)] for place in range(4))
    return pl.Series(names + ["".join(parts).capitalize() for parts in zip(*syllables, strict=True)])


def _tags(fields: np.ndarray, n_fields: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A paper and a tag for each tag given. Each paper has its general tags first, and its main field's last."""
    ranks = np.arange(_TAGS_PER_FIELD)
    general = random.beta(1.2, 0.6 + 0.6 * ranks, (n_fields, _TAGS_PER_FIELD)).astype(np.float32)
    draws = random.random((len(fields), 3, _TAGS_PER_FIELD), np.float32)
    chosen = np.stack(
        [draws[:, 0] < general[fields[:, 0]], draws[:, 1] < 0.7 / (1 + ranks), draws[:, 2] < 1 / (1 + 0.5 * ranks)],
        axis=1,
    )
    chosen[fields[:, 0] == fields[:, 1], 1] = False
    chosen[:, 2, 1:3] |= chosen.sum(axis=(1, 2))[:, None] < 3  # enough for a title
    docs, kind, rank = (axis.astype(np.int32) for axis in np.nonzero(chosen))
    return docs, np.where(kind == 0, 0, 1 + fields[docs, kind % 2]) * _TAGS_PER_FIELD + rank


def _references(
    fields: np.ndarray, n_fields: int, mean: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The citing and the cited paper of each reference."""
    n_docs = len(fields)
    citing = np.repeat(np.arange(n_docs, dtype=np.int32), random.geometric(1 / (mean + 1), n_docs) - 1)
    offsets, members = group(np.ascontiguousarray(fields[:, 0]), n_fields)
    keys = fields[members, 0] * np.int64(n_docs) + members
    starts = offsets[fields].astype(np.int32)
    earlier = (np.searchsorted(keys, fields * np.int64(n_docs) + np.arange(n_docs)[:, None]) - starts).astype(np.int32)

    draw, age = random.random((2, len(citing)), np.float32)
    side = (draw < 0.2).astype(np.int8)
    choices = earlier[citing, side]
    # Powers of a uniform draw favour the oldest papers, which makes them hubs.
    within = members[np.minimum(starts[citing, side] + (age**1.5 * choices).astype(np.int32), n_docs - 1)]
    anywhere = (age**3 * citing).astype(np.int32)
    return citing, np.where((draw < 0.6) & (choices > 0), within, anywhere)
