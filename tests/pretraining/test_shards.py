from accidents import outcomes
from treebias.core.errors import FormatError, InputError
from treebias.core.shapes import Shapes
from treebias.data.shards import Shards


def test_a_damaged_shard_is_refused_and_only_such_a_one_is_written_again(tmp_path):
    def write():
        return Shards.write([Shapes.of([[0, 1, 0]])], tmp_path)

    def read():
        return tuple(shards.shard(0).symbols)

    (file,) = (shards := write()).files
    first = file.stat().st_ino
    assert write().files[0].stat().st_ino == first
    assert outcomes(file, read, InputError) == {InputError, FormatError, (0, 1, 0)}
    file.write_bytes(b"damaged")
    write()
    assert read() == (0, 1, 0)
