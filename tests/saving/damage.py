"""Loads damaged copies of the stored files. Each must give a `LoadError` or a function, and nothing else.

python tests/saving/damage.py FIRST_SEED COUNT
"""

import collections
import copy
import json
import random
import sys
import tempfile
from pathlib import Path

import safetensors.numpy

import autograph as ag
from autograph.runtime.saving import container

FILES = sorted(Path(__file__).parent.glob("*.ag"))
_ODD_VALUES = [None, True, -1, 0, 1, 7, 2**31, 2**62, 2**63, 2**70, 0.5, "", "x", "{0.x}", "F32", "BF16", [], {}, [[]]]


def _slots(holder):
    for key, member in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(member, dict | list):
            yield from _slots(member)


def _altered(text, rng):
    """JSON with one field removed, repeated, nudged, or replaced: by an odd value, or by a like one from elsewhere."""
    tree = json.loads(text)
    slots = list(_slots(tree))
    if rng.random() < 0.3:  # the signature is a small part of the whole
        slots = list(_slots(rng.choice([each for each in tree.values() if each])))
    holder, key = rng.choice(slots)
    old, way = holder[key], rng.randrange(6)
    if way == 0:
        del holder[key]
    elif way == 1 and isinstance(holder, list):
        holder.insert(key, old)
    elif way == 2 and type(old) is int:
        holder[key] += rng.choice([-1, 1])
    elif way == 3:
        holder[key] = rng.choice(_ODD_VALUES)
    else:
        alike = [other[name] for other, name in slots if name == key and type(other[name]) is type(old)]
        holder[key] = copy.deepcopy(rng.choice([each for each in alike if each != old] or _ODD_VALUES))
    return json.dumps(tree).encode()


def _header_end(data):
    return 8 + int.from_bytes(data[:8], "little")


def truncated(data, rng):
    return data[: rng.randrange(len(data))]


def with_other_bytes(data, rng):
    start = rng.randrange(rng.choice([_header_end(data), len(data)]))
    new = rng.choice([bytes([data[start] ^ 1 << rng.randrange(8)]), b"", rng.randbytes(8)])
    return data[:start] + new + data[start + rng.choice([1, 1, 8]) :]


def with_altered_header(data, rng):
    header = _altered(data[8 : _header_end(data)], rng)
    return len(header).to_bytes(8, "little") + header + data[_header_end(data) :]


def with_altered_program(data, rng):
    """Its checksum matches, as a faulty writer would leave it, so it may be a sound file of another function."""
    tensors = safetensors.numpy.load(data)
    program = json.loads(_altered(tensors["program"].tobytes(), rng))
    return container.pack(program, {name: tensor for name, tensor in tensors.items() if name.startswith("array")})


DAMAGES = (truncated, with_other_bytes, with_altered_header, with_altered_program)


def _contents(path):
    function = ag.load(path)
    return str(function.graph), str(function.signature)


def is_refused(damage, seed, path):
    rng = random.Random(seed)
    original = rng.choices(FILES, [1 / each.stat().st_size for each in FILES])[0]  # a large one is slow to load
    path.write_bytes(damage(original.read_bytes(), rng))
    try:
        contents = _contents(path)
    except ag.LoadError:
        return True
    if damage is not with_altered_program:
        assert contents == _contents(original)
        assert safetensors.numpy.save(safetensors.numpy.load_file(path)) == original.read_bytes()
    return False


def main(first, count):
    refused = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(first), int(first) + int(count)):
            for damage in DAMAGES:
                try:
                    refused[damage.__name__] += is_refused(damage, seed, Path(folder, "damaged.ag"))
                except BaseException as error:
                    error.add_note(f"{damage.__name__}, seed {seed}")
                    raise
    print(*(f"{name}: {number}/{count} refused, the rest loaded" for name, number in refused.items()), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
