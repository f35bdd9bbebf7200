import io
import json
import zipfile

import numpy as np
import pytest

from notepick.bundle import archive
from notepick.errors import BundleError
from notepick.scoring.scorer import Scorer


def rewritten(data, change, *, rehash):
    with zipfile.ZipFile(io.BytesIO(data)) as source:
        files = {name: source.read(name) for name in source.namelist()}
    manifest = json.loads(files.pop("manifest.json"))
    change(files, manifest)
    if rehash:
        manifest["sha256"] = archive._digest(files)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as target:
        for name, content in {**files, "manifest.json": json.dumps(manifest)}.items():
            target.writestr(name, content)
    return buffer.getvalue()


def with_array(path, change):
    def edit(files, _):
        name = json.loads(files["bundle.json"])
        for key in path:
            name = name[key]
        buffer = io.BytesIO()
        np.save(buffer, change(np.load(io.BytesIO(files[name]))))
        files[name] = buffer.getvalue()

    return edit


def test_a_stored_bundle_scores_exactly_as_before(bundle, scorer, history):
    data = archive.dumps(bundle)
    again = Scorer(archive.loads(data))
    assert archive.dumps(again.bundle) == data
    for model in bundle.models:
        before, after = (one.assess(history.loans, model) for one in (scorer, again))
        assert np.array_equal(before.expected_return, after.expected_return)


@pytest.mark.parametrize("keep", [0, 0.001, 0.5, 0.999])
def test_a_truncated_bundle_is_refused(bundle, keep):
    data = archive.dumps(bundle)
    with pytest.raises(BundleError, match="not a whole"):
        archive.loads(data[: int(len(data) * keep)])


def test_an_altered_bundle_is_refused(bundle):
    with pytest.raises(BundleError, match="altered"):
        archive.loads(
            rewritten(archive.dumps(bundle), with_array(["gap_weights"], np.negative), rehash=False)
        )


def test_other_content_cannot_be_imported_under_a_versions_name(bundle):
    data = archive.dumps(bundle)
    assert archive.loads(data, check_name=True).version == bundle.version
    with pytest.raises(BundleError, match="name does not match"):
        archive.loads(rewritten(data, with_array(["gap_weights"], np.negative), rehash=True), check_name=True)


def test_a_future_format_is_refused(bundle):
    with pytest.raises(BundleError, match="Upgrade"):
        archive.loads(rewritten(archive.dumps(bundle), lambda _, m: m.update(format=3), rehash=True))


@pytest.mark.parametrize(
    ("path", "change"),
    [
        (["models", "rf", "core", "predictor", "left"], lambda a: a + np.uint32(5)),
        (["models", "blend", "core", "predictor", "trees", "inputs"], lambda a: a + np.uint32(999)),
        (["models", "mlr", "core", "predictor", "weights"], lambda a: a[1:]),
        (["timing", "default", "baseline"], lambda a: a * np.nan),
        (["gap_weights"], lambda a: a.astype(object)),
    ],
)
def test_a_bad_array_is_refused_even_with_a_true_hash(bundle, path, change):
    with pytest.raises(BundleError, match="not a whole"):
        archive.loads(rewritten(archive.dumps(bundle), with_array(path, change), rehash=True))
