"""Finding names with an entity model from Hugging Face."""

from functools import lru_cache
from typing import Any

from goeswith.core.errors import InputError, import_extra
from goeswith.text.spans import Span, plain

DEFAULT_MODEL = "dslim/bert-base-NER"

# For a tokenizer that does not state its model's limit.
_LONGEST_WINDOW = 512


def find_entities(text: str, model: str) -> list[Span]:
    """The model's mentions, in order. A long text is read in overlapping windows, so none of it is cut off."""
    if not text.strip():
        return []
    found = sorted(_pipeline(model)(text), key=lambda entity: entity["start"])
    spans = []
    for entity in found:
        # Some tokenizers count the blank before a word as part of it.
        written = text[entity["start"] : entity["end"]]
        start = entity["end"] - len(written.lstrip())
        if any(map(str.isalnum, written)):
            spans.append(Span(int(start), int(entity["end"]), plain(written), entity["entity_group"]))
    return spans


@lru_cache(maxsize=1)
def _pipeline(model: str) -> Any:
    import_extra("torch", "text")
    transformers = import_extra("transformers", "text")
    # Its report on the weights would say nothing that the check below does not.
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(model, trust_remote_code=False)
        network, loading = transformers.AutoModelForTokenClassification.from_pretrained(
            model, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the model {model!r}. Give the name of a token-classification model on Hugging Face, "
            f"or a folder that holds one. {str(error).splitlines()[0]}"
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    if loading["missing_keys"]:  # transformers fills them with random numbers
        raise InputError(f"The model {model!r} was not trained to find entities. Try {DEFAULT_MODEL!r}.")
    tokenizer.model_max_length = min(tokenizer.model_max_length, _LONGEST_WINDOW)
    return transformers.pipeline(
        "token-classification",
        model=network,
        tokenizer=tokenizer,
        aggregation_strategy="first",
        stride=tokenizer.model_max_length // 8,
    )
