"""Both kinds of encoder, with the real all-MiniLM-L6-v2."""

import copy
import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import taxokit
from taxokit.cli import main
from taxokit.encoders import WordTable
from taxokit.encoders.hub import pretrained
from taxokit.model.storage import model_file
from taxokit.model.storage.encode import pack
from taxokit.sklearn import TaxonomyClassifier
from taxokit.text import FineTuned, WordVectors

pytest.importorskip("transformers", reason="needs the encoder extra")

NAME = "sentence-transformers/all-MiniLM-L6-v2"
ENCODERS = {"words": WordVectors(NAME), "tuned": FineTuned(NAME, epochs=1)}
TREE = {1: [11, 12], 2: [21, 22, 23]}
WORDS = {
    11: "dog hound terrier spaniel beagle poodle",
    12: "bird sparrow eagle hawk pigeon owl",
    21: "car truck van sedan jeep taxi",
    22: "ship ferry yacht canoe vessel tanker",
}
ROWS = [
    (f"{a} {w}", n)
    for n, ws in WORDS.items()
    for w in ws.split()
    for a in ("a", "the", "my", "one", "old", "new", "big", "our")
]
X, Y = map(list, zip(*ROWS, strict=True))
NEW = ["puppy", "crow", "automobile", "boat"]  # no training row has these words


@pytest.fixture(scope="module", autouse=True)
def few_encoded_words():
    """Encoding them is most of a small fit. The words of ``NEW`` are then among the estimated."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("taxokit.encoders.word_table.LEAST_ENCODED", 1500)
        yield


@pytest.fixture(scope="module", params=ENCODERS)
def model(request):
    return taxokit.fit(X, Y, TREE, encoder=ENCODERS[request.param], threads=1)


def test_it_knows_words_that_training_never_saw(model):
    assert model.predict(NEW).tolist() == [11, 12, 21, 22]
    assert model.held_out.rows >= 20


def test_every_method_reads_one_distribution(model):
    texts = [*NEW, "", "my dog", "old dog on a ferry", "\ud800"]
    table, (labels, p) = model.predict_proba(texts).toarray(), model.predict_top(texts, 4)
    assert model.predict(texts).tolist() == labels[:, 0].tolist()
    assert np.allclose(np.sort(table)[:, ::-1], p)
    assert (table.sum(axis=1) <= 1).all()
    assert np.allclose(p[4], 0.25)
    assert np.allclose(model.predict_top(texts[:1], 4)[1], p[:1], atol=1e-4)
    assert np.allclose(model.predict_nodes(texts).toarray()[:, 0], table[:, :2].sum(axis=1))
    assert model.predict(NEW, beam=1).tolist() == labels[:4, 0].tolist()
    assert model.predict_path(NEW[:1]) == [[1, 11]]
    assert model.predict([]).shape == (0,)
    assert "puppy" in str(model.explain(["a puppy"])[0])


def test_within_rules_out_the_encoders_classes_too(model):
    assert model.predict(NEW[2:], within={2}).tolist() == [21, 22]
    assert not model.predict_proba(NEW, within={2}).toarray()[:, :2].any()


def test_the_encoder_is_skipped_where_the_network_is_sure(model):
    def answers(head):
        return taxokit.Model(model.state._replace(head=head)).predict_top(["big dogs", "boat"], 1)[
            1
        ]

    alone, head = answers(None), model.state.head
    both, some = (answers(replace(head, sure=sure)) for sure in (1.0, alone.mean()))
    assert some[0] == alone[0] != both[0]
    assert some[1] == pytest.approx(both[1], abs=1e-4)
    assert some[1] != alone[1]


def test_word_vectors_look_beyond_the_beam_only_for_doubtful_rows():
    table = WordTable.of(pretrained(NAME, 16), X, 32, 1)
    vectors, given = table.embed(["dog", "ship", "car"], 1), np.array([[1], [1], [2]])
    doubtful, closed = np.array([True, False, False]), np.array([2])
    classes, cosines = table.nearest(["dog"] * 3, vectors, given, doubtful, closed, 1)
    assert classes.tolist() == [[1, 0], [1, 1], [2, 2]]
    other = vectors[0] @ vectors[1]
    np.testing.assert_allclose(cosines, [[other, 1], [other, other], [-np.inf] * 2], atol=1e-5)


def test_loading_is_silent(capfd):
    pretrained(NAME, 16)
    assert "Loading" not in capfd.readouterr().err


def test_one_file_predicts_the_same_on_every_backend(model, backend, tmp_path):
    model.save(tmp_path / "model")
    expected = model.predict_proba(NEW).toarray()
    for twin in (
        taxokit.load(tmp_path / "model", backend=backend),
        pickle.loads(pickle.dumps(model)),
    ):
        assert np.allclose(twin.predict_proba(NEW).toarray(), expected, atol=1e-4)


@pytest.mark.parametrize("model", ["words"], indirect=True)
def test_word_vectors_predict_without_pytorch(model, tmp_path):
    model.save(tmp_path / "model")
    code = (
        "import sys, taxokit; model = taxokit.load(sys.argv[1], backend='numpy');"
        "assert model.predict(['pupy']).tolist() == [11]; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "model"], check=True)


def test_it_learns_a_new_class_and_follows_a_revision(model):
    model = copy.copy(model).partial_fit(["a jet", "the plane", "old plane"], [23] * 3)
    assert model.predict([*NEW, "aircraft"]).tolist() == [11, 12, 21, 22, 23]
    model.revise({1: [10], 2: [20, 22]}, {11: 10, 12: 10, 21: 20, 23: None})
    assert model.predict(NEW).tolist() == [10, 10, 20, 22]


@pytest.mark.parametrize("kind", ENCODERS)
def test_several_labels_a_row_through_the_estimator(kind):
    rng, words = np.random.default_rng(0), [each.split() for each in WORDS.values()]
    Y = np.eye(4, dtype=int)[rng.integers(4, size=(2, 200))].max(axis=0)
    X = [
        " and ".join(rng.choice(words[at]) for at in row.nonzero()[0]) + f" {n}"
        for n, row in enumerate(Y)
    ]
    estimator = TaxonomyClassifier(TREE, nodes=list(WORDS), encoder=ENCODERS[kind], threads=1)
    assert estimator.fit(X, Y).predict(["hound and ferry"]).tolist() == [[1, 0, 0, 1]]
    assert estimator.model_.predict_top(NEW, 1)[0][:, 0].tolist() == list(WORDS)


def test_with_no_rows_it_goes_by_the_names_and_is_never_sure(backend):
    tree = {"animal": ["dog", "bird"], "vehicle": ["car", "ship"]}
    model = taxokit.fit([], [], tree, encoder=NAME, backend=backend, threads=1)
    labels, p = model.predict_top(NEW, 1)
    assert labels[:, 0].tolist() == ["dog", "bird", "car", "ship"]
    assert 0.25 < p.min() <= p.max() < 0.8
    assert model.partial_fit(["a zeppelin"], ["ship"]).predict(["zeppelins"]) == ["ship"]


def test_folds_are_judged_with_their_heads():
    held_out = taxokit.fit(X, Y, TREE, encoder=ENCODERS["words"], folds=2, threads=1).held_out
    assert (held_out.rows, held_out.accuracy) == (len(X), 1)


def test_validation_rows_calibrate_it():
    validation = (
        [f"some {word}" for words in WORDS.values() for word in words.split()],
        np.repeat(list(WORDS), 6),
    )
    model = taxokit.fit(X, Y, TREE, encoder=ENCODERS["words"], validation=validation, threads=1)
    assert (model.held_out.rows, model.held_out.accuracy) == (24, 1)
    assert model.state.head.readout.least_fit < 10


@pytest.mark.parametrize("flag", ["--encoder", "--word-vectors"])
def test_the_command_line(flag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("text,label\nhound,dog\nterrier,dog\nferry,ship\ntanker,ship\n")
    assert main(["fit", "rows.csv", flag, NAME, "--threads", "1", "--out", "model"]) == 0
    assert taxokit.load("model").predict(["puppy", "boat"]).tolist() == ["dog", "ship"]


def test_it_embeds_as_its_makers_library_does():
    reference = pytest.importorskip("sentence_transformers").SentenceTransformer(NAME)
    texts = ["puppy", "a much longer text about an old ferry", ""]
    assert np.allclose(pretrained(NAME, 64).embed(texts, 1), reference.encode(texts), atol=2e-3)


def test_a_files_settings_cannot_name_code_or_take_the_memory():
    source = pretrained(NAME, 64)
    odd = {"attn_implementation": "someone/kernel", "hidden_act": "someone/kernel"}
    module = replace(source, settings={**source.settings, **odd}).build()
    assert "someone" not in module.config.to_json_string(use_diff=False)
    for name in ("vocab_size", "num_hidden_layers"):
        with pytest.raises(ValueError, match="The encoder's"):
            replace(source, settings={**source.settings, name: 10**9}).build()
    with pytest.raises(ValueError, match="architecture"):
        replace(source, architecture="other")


@pytest.mark.parametrize("model", ["words"], indirect=True)
@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("encoder.classes", lambda a: a[1:]),
        ("encoder.classes", lambda a: a * 2),
        ("encoder.vectors", lambda a: a[:, 1:]),
        ("encoder.vectors", lambda a: np.full_like(a, np.nan)),
        ("encoder.about", lambda a: a[1:]),
    ],
)
def test_damage_is_refused(model, name, damage):
    arrays = pack(model.state)
    with pytest.raises(taxokit.ModelFileError, match="corrupt"):
        model_file.decode(model_file.seal(arrays | {name: damage(arrays[name])}))


def test_bad_arguments_are_explained(tmp_path):
    with pytest.raises(ValueError, match="texts in memory"):
        taxokit.fit(np.eye(2), [11, 12], TREE, encoder=NAME)
    with pytest.raises(TypeError, match="a model's name or folder"):
        taxokit.fit(X, Y, TREE, encoder=3)
    with pytest.raises(ValueError, match=r"cannot be used.*modules\.json"):
        taxokit.fit(X, Y, TREE, encoder=tmp_path)
    (tmp_path / "modules.json").write_text(json.dumps([{"type": "own.Code", "path": ""}]))
    with pytest.raises(ValueError, match="has the steps Code"):
        taxokit.fit(X, Y, TREE, encoder=tmp_path)
