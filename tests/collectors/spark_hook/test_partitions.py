import pytest

from collectors.spark_hook.model import Change, Dataset, Execution
from collectors.spark_hook.partitions import Entry, parse_listing, written_partitions

OURS = "part-0-11111111-1111-1111-1111-111111111111.c000"
THEIRS = "part-0-22222222-2222-2222-2222-222222222222.c000"


def found(files, count, fixed=None, root="s3a://lake/t"):
    """The partitions of a write that ran from 100 to 110, among these files and their times."""

    def list_folder(folder):
        prefix = f"{folder}/".removeprefix(f"{root}/")
        inside = [(path.removeprefix(prefix), at) for path, at in files.items() if path.startswith(prefix)]
        # An object store's folders have no time.
        return list({Entry(f"{folder}/{p.partition('/')[0]}", "/" in p, 0 if "/" in p else at) for p, at in inside})

    change = Change(Dataset("dw.t", root), keys=["dt", "shop"], fixed=fixed or {}, partition_count=count)
    return ["|".join(each.values()) for each in written_partitions(change, Execution("r", 100, 110), list_folder)]


def test_an_append_to_an_old_partition_is_found_and_older_files_are_not():
    files = {f"dt=1/shop=a/{THEIRS}": 10, f"dt=1/shop=a/{OURS}": 105, f"dt=1/shop=b/{THEIRS}": 10}
    assert found(files, 1) == ["1|a"]


def test_values_are_unescaped():
    assert found({f"dt=1%3A30/shop=app%2Fios/{OURS}": 105}, 1) == ["1:30|app/ios"]


def test_a_write_just_after_is_told_apart():
    assert found({f"dt=1/shop=a/{OURS}": 109, f"dt=1/shop=b/{THEIRS}": 111}, 1) == ["1|a"]


def test_a_write_at_the_same_time_is_told_apart_by_its_fixed_values_or_its_count():
    files = {f"dt=1/shop=a/{OURS}": 105, f"dt=2/shop=a/{THEIRS}": 105}
    assert found(files, 1, fixed={"dt": "1"}) == ["1|a"]
    assert found(files | {f"dt=1/shop=b/{OURS}": 105}, 2) == ["1|a", "1|b"]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_nothing_is_named_when_the_files_do_not_single_out_the_write(count):
    assert found({f"dt=1/shop=a/{OURS}": 105, f"dt=2/shop=a/{THEIRS}": 105}, count) == []


def test_staging_folders_and_markers_are_no_partitions():
    files = {f"_temporary/dt=9/shop=z/{OURS}": 105, "dt=2/shop=a/_SUCCESS": 105, f"dt=1/shop=a/{OURS}": 105}
    assert found(files, 1) == ["1|a"]


def test_hadoops_listing_is_read_whatever_the_names_hold():
    text = (
        "Array(DeprecatedRawLocalFileStatus{path=file:/t/dt=a; b, c; isDirectory=true; modification_time=1500; "
        "access_time=0}, S3AFileStatus{path=s3a://b/x; isDirectory=false; length=4; modification_time=2000; owner=})"
    )
    assert parse_listing(text) == [Entry("file:/t/dt=a; b, c", True, 1.5), Entry("s3a://b/x", False, 2.0)]
