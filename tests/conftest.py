import os
import tempfile

_cache = tempfile.TemporaryDirectory()  # tests neither read nor fill the user's cache of compiled code
os.environ["AUTOGRAPH_CACHE_DIR"] = _cache.name
