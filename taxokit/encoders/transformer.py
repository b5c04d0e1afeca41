"""A sentence encoder as plain data, and how PyTorch runs it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from taxokit.arrays import Array, offsets, pieces
from taxokit.extras import need

ARCHITECTURES = ("bert", "camembert", "distilbert", "mpnet", "roberta", "xlm-roberta")
ACTIVATIONS = ("gelu", "gelu_new", "relu")
TOKENS_AT_ONCE = {"cpu": 2**11, "cuda": 2**16}
COSINES_AT_ONCE = 2**24
TOKEN_TABLE = "embeddings.word_embeddings.weight"
MOST_WORDS = 20_000


def torch() -> Any:
    return need("torch", "encoder")


@dataclass(frozen=True, eq=False)
class Transformer:
    """It holds no code, and names nothing to download."""

    architecture: str
    settings: Mapping[str, Any]  # its sizes, as transformers names them
    tokenizer: str  # JSON
    first_token: bool  # whether a text's vector is its first token's, or else the mean of all
    tokens: int  # how many it reads of a text
    dimensions: int
    weights: Mapping[str, Array]  # float16

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES:
            raise ValueError(
                f"the encoder's architecture is {self.architecture!r:.40}, and taxokit knows "
                + ", ".join(ARCHITECTURES)
            )

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        # Cut first, since a tokenizer reads all of a text. Lone surrogates would stop it.
        cut = [text[: 32 * self.tokens].encode(errors="replace").decode() for text in texts]
        return [found.ids or [0] for found in self._tokenizer.encode_batch_fast(cut)]

    def embed(self, texts: Sequence[str], threads: int, rough: bool = False) -> Array:
        """``rough`` is quicker, but a text's vector then depends a little on the other texts."""
        with computing(threads), precision(rough), torch().no_grad():
            return self.run(self._module, self.tokenize(texts)).cpu().numpy()

    def nearest(
        self,
        texts: Sequence[str],
        vectors: Array,
        given: Array,
        doubtful: Array,
        closed: Array,
        threads: int,
    ) -> tuple[Array, Array]:
        """For each text, its ``given`` classes and as many of the nearest, and their cosines.

        Those in ``closed`` get minus infinity. Only the results leave the GPU. A row that is not
        ``doubtful`` needs no nearest classes, but beside the encoder they cost little.
        """
        t, k, found = torch(), given.shape[1], []
        with computing(threads), t.no_grad():
            vectors, given, closed = (t.tensor(a).to(device()) for a in (vectors, given, closed))
            for at in pieces(len(given), max(1, COSINES_AT_ONCE // len(vectors))):
                every = self.run(self._module, self.tokenize(texts[at])) @ vectors.T
                every[:, closed] = -t.inf
                classes = t.hstack([given[at].long(), every.topk(k).indices])
                found.append((classes.cpu().numpy(), every.gather(1, classes).cpu().numpy()))
        classes, cosines = map(np.concatenate, zip(*found, strict=True))
        return classes, cosines

    def words(self) -> list[str]:
        """The commonest words that are one token each."""
        tokens = sorted((known := self._tokenizer.get_vocab()), key=known.get)
        # Tokenizers mark either the pieces that start a word, or those that do not.
        start = next((m for m in "▁Ġ" if sum(t.startswith(m) for t in tokens) > 100), "")
        words = (token.removeprefix(start).lower() for token in tokens if token.startswith(start))
        return list(dict.fromkeys(filter(str.isalpha, words)))[:MOST_WORDS]

    def token_means(self, words: Sequence[str]) -> Array:
        """The mean of each word's input vectors, which takes no PyTorch."""
        ids = [each[1:-1] or each for each in self.tokenize(words)]  # without the start and end
        sizes, table = np.array(list(map(len, ids))), self.weights[TOKEN_TABLE]
        tokens = table[np.concatenate(ids)].astype(np.float32)
        return np.add.reduceat(tokens, offsets(sizes)[:-1]) / sizes[:, None].astype(np.float32)

    def run(self, module: Any, ids: list[list[int]]) -> Any:
        """Unit vectors. Texts of like length go together, so that little is spent on padding."""
        t, sizes = torch(), np.array(list(map(len, ids)), int)
        order, found, first = np.argsort(-sizes, kind="stable"), [], 0
        while first < len(ids):
            longest = sizes[order[first]]
            rows = order[first : first + max(1, TOKENS_AT_ONCE[device()] // longest)]
            real = np.arange(longest) < sizes[rows, None]
            padded = np.full(real.shape, module.config.pad_token_id or 0)
            padded[real] = np.concatenate([ids[row] for row in rows])
            tokens, mask = (t.from_numpy(each).to(device()) for each in (padded, real))
            states = module(input_ids=tokens, attention_mask=mask.long())[0].float()
            found.append(states[:, 0] if self.first_token else (states * mask[..., None]).sum(1))
            first += len(rows)
        if not found:
            return t.zeros((0, self.dimensions))
        return t.nn.functional.normalize(t.cat(found))[t.from_numpy(order.argsort()).to(device())]

    def build(self) -> Any:
        """A new PyTorch module with these weights, and no dropout."""
        t, library = torch(), need("transformers", "encoder")
        kind, general = library.CONFIG_MAPPING[self.architecture], library.PreTrainedConfig()
        # Other settings could name a kernel to fetch.
        own = kind().to_dict().keys() - general.to_dict().keys() | {"pad_token_id"}
        plain = {
            name: value
            for name, value in self.settings.items()
            if name in own and (type(value) in (int, float) or value in ACTIVATIONS)
        }

        def empty() -> Any:
            config = kind(**plain)
            if config.num_hidden_layers > len(self.weights):
                raise ValueError
            attention = "eager" if device() == "cpu" else None  # which is quicker on short texts
            return library.AutoModel.from_config(config, attn_implementation=attention)

        try:
            with t.device("meta"):  # the sizes are checked before any memory is taken
                probe = empty()
            shapes = {name: array.shape for name, array in self.weights.items()}
            sound = shapes == {name: tuple(a.shape) for name, a in probe.state_dict().items()}
            sound &= probe.config.hidden_size == self.dimensions
            sound &= max(self._tokenizer.get_vocab().values()) < probe.config.vocab_size
        except Exception as error:  # the libraries raise their own kinds
            raise ValueError(f"The encoder's settings are unsound: {error}") from error
        if not sound:
            raise ValueError("The encoder's weights do not match its settings.")
        with t.random.fork_rng([]):
            module = empty()
        module.load_state_dict({name: t.tensor(array) for name, array in self.weights.items()})
        return module.to(device()).eval()

    @cached_property
    def _module(self) -> Any:
        return self.build()

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = need("tokenizers", "encoder").Tokenizer.from_str(self.tokenizer)
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.tokens)
        return tokenizer


def weights_of(module: Any) -> dict[str, Array]:
    return {name: array.half().cpu().numpy() for name, array in module.state_dict().items()}


def device() -> str:
    return "cuda" if torch().cuda.is_available() else "cpu"


def precision(rough: bool) -> Any:
    """If ``rough``, bfloat16 where the processor has it."""
    t = torch()
    if device() == "cuda":
        native = t.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(has for name, has in t.cpu.get_capabilities().items() if "bf16" in name)
    return t.autocast(device(), t.bfloat16, enabled=rough and native)


@contextmanager
def computing(threads: int) -> Iterator[None]:
    before = torch().get_num_threads()
    torch().set_num_threads(threads)
    try:
        yield
    finally:
        torch().set_num_threads(before)
