"""Reads a sentence-transformers model from the hub or a folder. None of its own code runs."""

import json
import os
from pathlib import Path
from typing import Any

from taxokit.encoders.transformer import Transformer, torch, weights_of
from taxokit.extras import need

STEPS = {"Transformer", "Pooling", "Normalize"}


def pretrained(name: str | os.PathLike[str], tokens: int, verbose: bool = False) -> Transformer:
    logging = need("transformers", "encoder").utils.logging
    if hushed := not verbose and logging.is_progress_bar_enabled():
        logging.disable_progress_bar()
    try:
        return _read(os.fspath(name), tokens)
    except (OSError, ValueError) as error:
        raise ValueError(f"The encoder {os.fspath(name)!r} cannot be used: {error}") from error
    finally:
        if hushed:
            logging.enable_progress_bar()


def _read(name: str, tokens: int) -> Transformer:
    t, library = torch(), need("transformers", "encoder")

    def settings(file: str) -> Any:
        return json.loads(Path(library.utils.cached_file(name, file)).read_bytes())

    steps = {step["type"].rpartition(".")[2]: step["path"] for step in settings("modules.json")}
    if not {"Transformer", "Pooling"} <= steps.keys() <= STEPS:
        raise ValueError(
            f"it has the steps {', '.join(steps)}, and not just an encoder and pooling"
        )
    pooling = settings(f"{steps['Pooling']}/config.json")
    modes = {str(pooling.get("pooling_mode", ""))} - {""} or {
        key.split("_")[2]
        for key, used in pooling.items()
        if key.startswith("pooling_mode_") and used
    }
    if modes not in ({"mean"}, {"cls"}):
        raise ValueError("it pools neither by the mean nor by the first token")

    where = {"subfolder": steps["Transformer"], "trust_remote_code": False}
    module = library.AutoModel.from_pretrained(
        name, **where, attn_implementation="eager", dtype=t.float32
    )
    tokenizer, config = library.AutoTokenizer.from_pretrained(name, **where), module.config
    return Transformer(
        config.model_type,
        {key: v for key, v in config.to_dict().items() if type(v) in (int, float) or "act" in key},
        tokenizer.backend_tokenizer.to_str(),
        modes == {"cls"},
        min(tokens, config.max_position_embeddings - 2),
        config.hidden_size,
        weights_of(module),
    )
