"""What the text from `to_code` imports as `ag__`: one converts the functions that it calls, the other does not."""

from autograph.callees import resolver_for

recursive = resolver_for(recursive=True).runtime
shallow = resolver_for(recursive=False).runtime
