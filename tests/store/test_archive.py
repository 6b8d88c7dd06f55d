import pytest

from corehours.store.archive import archived_blocks, store_segment


@pytest.mark.parametrize("count", [1, 15, 16, 17])
def test_small_and_large_files_come_back_whole(tmp_path, count):
    blocks = [f"block {number}\n".encode() * 1000 for number in range(count)]
    segment = store_segment(tmp_path, blocks)
    assert b"".join(archived_blocks(tmp_path, [segment], 0)) == b"".join(blocks)
